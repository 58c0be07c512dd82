//! Picks the DataFrames that are to be read as views, so that the cache can hold them.

use std::collections::{HashMap, HashSet, VecDeque};

use lakewarden_resolver::Resolved;
use lakewarden_sql::FrameUse;

use super::ledger::Ledger;
use crate::bound::{BoundView, Inputs};
use crate::views::ViewName;

/// A client never says that it has finished with a DataFrame, so the oldest make way.
const MOST_HELD_UNASKED: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    Used,
    /// Too cheap, or not repeatable. One beneath it may still qualify.
    PassedOver,
    /// With a serial number, which tells its rows from those of an earlier request.
    Persisted(u64),
}

struct Frame {
    activity: String,
    standing: Standing,
    name: Option<ViewName>,
    is_repeatable: bool,
}

#[derive(Default)]
pub(crate) struct Frames {
    known: HashMap<i64, Frame>,
    names_given: usize,
    held_unasked: VecDeque<i64>,
}

impl Frames {
    pub fn persist(&mut self, id: i64, activity: &str, serial: u64) {
        if !self.is_persisted(id) {
            self.held_unasked.retain(|held| *held != id);
            self.frame(id, activity).standing = Standing::Persisted(serial);
        }
    }

    pub fn is_persisted(&self, id: i64) -> bool {
        matches!(self.standing(id), Some(Standing::Persisted(_)))
    }

    pub fn persisted_among(&self, uses: &[FrameUse]) -> HashSet<i64> {
        uses.iter().map(|it| it.id).filter(|&id| self.is_persisted(id)).collect()
    }

    /// The DataFrames that are persisted, the outermost that an earlier query has used or that this
    /// one uses twice, and any beneath those that are held already.
    pub fn wanted_among(&self, uses: &[FrameUse]) -> HashSet<i64> {
        let mut occurrences: HashMap<i64, usize> = HashMap::new();
        uses.iter().for_each(|it| *occurrences.entry(it.id).or_default() += 1);
        let (mut wanted, mut is_covered) = (self.persisted_among(uses), Vec::<bool>::new());
        for &FrameUse { id, around } in uses {
            let is_beneath = around.is_some_and(|around| is_covered[around]);
            let is_reused = match self.standing(id) {
                Some(standing) => standing == Standing::Used,
                None => occurrences[&id] > 1,
            };
            if is_reused && (!is_beneath || self.held_unasked.contains(&id)) {
                wanted.insert(id);
            }
            is_covered.push(is_beneath || is_reused || self.is_persisted(id));
        }
        wanted
    }

    pub fn used(&mut self, uses: &[FrameUse], activity: &str) {
        for it in uses {
            self.frame(it.id, activity);
        }
    }

    /// The view that stands for a chosen DataFrame, unless holding it would gain nothing.
    pub fn view(
        &mut self,
        id: i64,
        activity: &str,
        (resolved, inputs): (&Resolved, &Inputs),
        ledger: &mut Ledger,
    ) -> Option<BoundView> {
        let was_used = self.known.contains_key(&id);
        let next_name = ViewName::new(&format!("DataFrame {}", self.names_given + 1), false);
        let frame = self.frame(id, activity);
        frame.is_repeatable = resolved.repeatable;
        let name = frame.name.clone().unwrap_or(next_name);
        let serial = match frame.standing {
            Standing::Persisted(serial) => Some(serial),
            Standing::Used | Standing::PassedOver => None,
        };
        let view = BoundView::new(name, resolved, inputs.clone(), Vec::from_iter(serial));
        match serial {
            Some(_) => ledger.frame_requested(&view, &frame.activity),
            None if ledger.could_hold(&view) => ledger.frame_reused(&view, activity, was_used),
            None => {
                frame.standing = Standing::PassedOver;
                return None;
            }
        }
        self.names_given += usize::from(frame.name.replace(view.name.clone()).is_none());
        if serial.is_none() {
            self.held_unasked.retain(|held| *held != id);
            self.held_unasked.push_back(id);
        }
        if self.held_unasked.len() > MOST_HELD_UNASKED {
            self.held_unasked.pop_front().into_iter().for_each(|it| self.forget(it, ledger));
        }
        Some(view)
    }

    pub fn forget(&mut self, id: i64, ledger: &mut Ledger) {
        self.held_unasked.retain(|held| *held != id);
        if let Some(name) = self.known.remove(&id).and_then(|frame| frame.name) {
            ledger.dropped(&name);
        }
    }

    pub fn clear(&mut self) {
        self.known.clear();
        self.held_unasked.clear();
    }

    /// A view may still read what the activity persisted. Rows that could not be computed the
    /// same again are kept even if nothing suggests so.
    pub fn finished(&mut self, activity: &str, ledger: &mut Ledger) {
        let is_shared = ledger.mentions.shares_frames(activity);
        let is_over = |frame: &Frame| {
            let is_persisted = matches!(frame.standing, Standing::Persisted(_));
            frame.activity == activity && !(is_persisted && (is_shared || !frame.is_repeatable))
        };
        let over = self.known.iter().filter(|(_, frame)| is_over(frame));
        let over: Vec<_> = over.map(|(id, _)| *id).collect();
        over.into_iter().for_each(|id| self.forget(id, ledger));
    }

    fn standing(&self, id: i64) -> Option<Standing> {
        self.known.get(&id).map(|frame| frame.standing)
    }

    fn frame(&mut self, id: i64, activity: &str) -> &mut Frame {
        self.known.entry(id).or_insert_with(|| Frame {
            activity: activity.to_owned(),
            standing: Standing::Used,
            name: None,
            is_repeatable: false,
        })
    }
}
