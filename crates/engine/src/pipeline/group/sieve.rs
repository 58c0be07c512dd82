//! Spares an aggregate the rows whose codes show that they cannot change its result.

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

use super::groups::Pairs;
use crate::pipeline::chunk::{Codes, PerDictionary, Vector, gather};

pub(super) enum Sieve {
    /// `min` or `max` of text: only a value that may beat its group's best.
    Extreme { is_max: bool, contest: PerDictionary<Contest> },
    /// Only the first row with each group and code.
    Distinct(PerDictionary<Pairs>),
}

impl Sieve {
    pub fn new(function: &AggregateFunctionExpr) -> Option<Self> {
        let is_text = function.field().data_type() == &DataType::Utf8View;
        match function.fun().name() {
            name @ ("min" | "max") if is_text => {
                Some(Self::Extreme { is_max: name == "max", contest: PerDictionary::default() })
            }
            _ => function.is_distinct().then(|| Self::Distinct(PerDictionary::default())),
        }
    }

    /// The rows that matter, unless that cannot be told.
    pub fn rows(
        &mut self,
        argument: &Vector,
        groups: &[usize],
        count: usize,
    ) -> Result<Option<Codes>> {
        let Some(codes) = &argument.codes else { return Ok(None) };
        Ok(match self {
            Self::Extreme { is_max, contest } => {
                let start = |entries: &[ArrayRef]| Ok(Contest::new(&entries[0], *is_max));
                let contest = contest.get(&[argument], codes.len(), start)?;
                contest.map(|contest| contest.contenders(codes, groups, count))
            }
            Self::Distinct(seen) => {
                let start = |_: &[ArrayRef]| Ok(Pairs::default());
                let Some(seen) = seen.get(&[argument], codes.len(), start)? else {
                    return Ok(None);
                };
                let mut next = seen.len() as u32;
                let mut numbers: Vec<_> = groups.iter().map(|&group| group as u32).collect();
                seen.number(&mut numbers, codes, (count, argument.values.len()))?;
                let is_new = |&(_, number): &(u32, u32)| {
                    let is_new = number == next;
                    next += u32::from(is_new);
                    is_new
                };
                Some((0..).zip(numbers).filter(is_new).map(|(row, _)| row).collect())
            }
        })
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Extreme { contest, .. } => contest.peek().map_or(0, |contest| {
                size_of_val(&contest.scores[..]) + size_of_val(&contest.leaders[..])
            }),
            Self::Distinct(seen) => seen.peek().map_or(0, Pairs::size),
        }
    }
}

pub(super) struct Contest {
    /// For each dictionary entry. A lower score is a better value, but equal scores say nothing.
    scores: Vec<u32>,
    /// For each group, the lowest score so far and a code that has it.
    leaders: Vec<(u32, u32)>,
}

impl Contest {
    /// A score is the first four bytes after those that all the entries begin with.
    fn new(entries: &ArrayRef, is_max: bool) -> Self {
        let entries = || entries.as_string_view().iter().map(|entry| entry.map(str::as_bytes));
        let common = entries().flatten().reduce(|common, entry| {
            &common[..common.iter().zip(entry).take_while(|(a, b)| a == b).count()]
        });
        let score = |entry: &[u8]| {
            let mut bytes = [0; 4];
            let rest = &entry[common.map_or(0, <[u8]>::len)..];
            bytes.iter_mut().zip(rest).for_each(|(byte, from)| *byte = *from);
            if is_max { !u32::from_be_bytes(bytes) } else { u32::from_be_bytes(bytes) }
        };
        let scores = entries().map(|entry| entry.map_or(u32::MAX, score)).collect();
        Self { scores, leaders: Vec::new() }
    }

    fn contenders(&mut self, codes: &[u32], groups: &[usize], count: usize) -> Codes {
        self.leaders.resize(count, (u32::MAX, u32::MAX));
        let mut rows = Vec::new();
        let (scores, leaders) = (gather(&self.scores, codes), self.leaders.as_mut_slice());
        for (row, (&score, &group)) in scores.iter().zip(groups).enumerate() {
            let leader = &mut leaders[group];
            // One branch, because a tie with the leader itself is common and unpredictable.
            if (score <= leader.0) & (codes[row] != leader.1) {
                *leader = (score, codes[row]);
                rows.push(row as u32);
            }
        }
        rows.into()
    }
}
