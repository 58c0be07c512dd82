//! Running again only what failed or was skipped, and the views that it needs.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::program::Course;
use crate::{CellError, Effect, Failure, Outline, Program, Record, Script};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Code that may declare a view. A group holds the name, if that is written out.
static VIEW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?i)(?:TempView|registerTempTable)\s*\((?:\s*["'](\w+)["']\s*\))?"#,
        r"|\b(?:TEMP(?:ORARY)?\s+VIEW|CACHE\s+(?:LAZY\s+)?TABLE)\s+(?:(\w+)\s+AS\b)?",
        r"|\.run(?:Multiple)?\s*\(",
    ))
});
/// Code that may change the session in another way, up to the end of the key.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?im)\b(?:conf\.(?:un)?set|config|udf\.register|setCurrent\w+)\s*\(\s*["']?[\w.]*"#,
        r#"|(?:sql\(\s*f?["']+|^|;)\s*(?:SET\s+\w+\.|RESET\b|USE\s)[\w.]*"#,
        r#"|(?:sql\(\s*f?["']+|\A|;)\s*SET\s[\w.]*"#,
    ))
});
static TUNING: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)optimizeWrite|autoCompact|vorder|shuffle|adaptive|broadcast"));

impl Program {
    /// Reduces each activity that has succeeded to its settings, and the views that others need.
    ///
    /// `outline` sees the scripts in an order in which they could run.
    pub fn resume(
        &mut self,
        record: &Record,
        mut outline: impl FnMut(&Script) -> Vec<Result<Outline, CellError>>,
    ) {
        for (task, activity) in self.tasks.iter_mut().zip(self.graph.activities()) {
            task.is_resumed = record.has_succeeded(&activity.name);
        }
        self.resume_unforeseen();
        let wants_all = self.tasks.iter().any(|task| task.course != Course::Foreseen);
        let mut wanted = Vec::new();
        let mut sources: HashMap<String, Vec<String>> = HashMap::new();
        let mut candidates = Vec::new();
        for &position in &self.graph.order {
            let task = &mut self.tasks[position];
            if !task.is_resumed {
                for statement in task.scripts.iter().flat_map(&mut outline).flatten() {
                    // A view hides a table of its name, which must not be reached in its place.
                    wanted.extend(statement.reads.into_iter().chain(statement.target));
                    if let Effect::View(view) = statement.effect {
                        wanted.push(view);
                    }
                }
                continue;
            }
            for script in std::mem::take(&mut task.scripts) {
                for statement in outline(&script) {
                    match statement {
                        Ok(Outline { text, line, effect, reads, .. }) => {
                            if let Effect::View(view) = &effect {
                                sources.entry(view.clone()).or_default().extend(reads);
                            }
                            let text = "\n".repeat(line.saturating_sub(1)) + &text;
                            let (place, parameters) =
                                (script.place.clone(), script.parameters.clone());
                            candidates.push((position, effect, Script { text, place, parameters }));
                        }
                        // It may have declared a view, whose readers must not fall back on a table.
                        Err(error) => {
                            task.refusal.get_or_insert(Failure::in_cell(&script.place, error));
                        }
                    }
                }
            }
        }
        let mut needed = HashSet::new();
        while let Some(name) = wanted.pop() {
            wanted.extend(sources.remove(&name).unwrap_or_default());
            needed.insert(name);
        }
        for (position, effect, script) in candidates {
            match effect {
                Effect::Fill | Effect::Change | Effect::Work => {}
                Effect::View(name) if !wants_all && !needed.contains(&name) => {}
                _ => self.tasks[position].scripts.push(script),
            }
        }
    }

    /// Python cannot be replayed without its writes. So one that has succeeded does nothing, or
    /// fails if a remaining dependant may need what it left in the session.
    fn resume_unforeseen(&mut self) {
        for position in 0..self.tasks.len() {
            let task = &self.tasks[position];
            if !task.is_resumed || task.course == Course::Foreseen {
                continue;
            }
            let refusal = self.missed_from(position).map(|(dependant, what)| {
                Failure::from(format!(
                    "it has succeeded, but `{dependant}` may need {what}, which only running it \
                     again can restore: run the graph without --resume"
                ))
            });
            let task = &mut self.tasks[position];
            (task.course, task.refusal) = (Course::Foreseen, refusal);
            task.scripts.clear();
        }
    }

    /// A remaining dependant of this activity, and what it would lack.
    fn missed_from(&self, source: usize) -> Option<(String, String)> {
        let activities = self.graph.activities();
        let code = self.tasks[source].texts().collect::<Vec<_>>().join("\n");
        let views = VIEW.captures_iter(&code).map(|found| found.iter().skip(1).flatten().next());
        let views: Vec<_> = views.map(|name| name.map(|it| it.as_str().to_lowercase())).collect();
        let sets = SETTING.captures_iter(&code).any(|found| !TUNING.is_match(&found[0]));
        let mut follows = vec![false; activities.len()];
        for &position in &self.graph.order {
            let (activity, task) = (&activities[position], &self.tasks[position]);
            let dependencies = &self.graph.dependencies[position];
            follows[position] = dependencies.iter().any(|one| *one == source || follows[*one]);
            if !follows[position] {
                continue;
            }
            // One that has succeeded counts only for the views that it is about to declare again.
            if task.is_resumed && !task.texts().any(|text| VIEW.is_match(text)) {
                continue;
            }
            let read = activity.exit_values_read().unwrap_or_default();
            let own = activity.arguments.values().map(ToString::to_string);
            let own = own.chain(task.texts().map(str::to_owned)).collect::<String>().to_lowercase();
            let is_named = |view: &&Option<String>| view.as_ref().is_none_or(|it| own.contains(it));
            let what = match views.iter().find(is_named) {
                _ if read.contains(&activities[source].name.as_str()) => "its exit value".into(),
                Some(Some(view)) => format!("its view {view}"),
                Some(None) => "its views".into(),
                None if sets => "its settings or functions".into(),
                None => continue,
            };
            return Some((activity.name.clone(), what));
        }
        None
    }
}
