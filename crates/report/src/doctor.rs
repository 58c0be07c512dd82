use console::style;
use lakewarden_estate::{Check, Outcome};
use lakewarden_maintain::counted;

use crate::plain;

pub fn checks(checks: &[Check]) -> String {
    let mut lines = Vec::new();
    for check in checks {
        let outcome = match check.outcome {
            Outcome::Passed => style("ok").green(),
            Outcome::Warning => style("warning").yellow(),
            Outcome::Failed => style("failed").red().bold(),
        };
        lines.push(format!(
            "{outcome:<8} {}: {}\n",
            style(plain(&check.subject)).bold(),
            plain(&check.message)
        ));
        lines.extend(check.fix.iter().map(|fix| format!("{:<8} fix: {}\n", "", plain(fix))));
    }
    let count = |outcome| checks.iter().filter(|check| check.outcome == outcome).count();
    let warnings = match count(Outcome::Warning) {
        0 => String::new(),
        count => format!(", with {}", counted(count, "warning")),
    };
    lines.push(match count(Outcome::Failed) {
        0 => format!("\nNo check failed{warnings}.\n"),
        failed => format!("\n{failed} of {} failed{warnings}.\n", counted(checks.len(), "check")),
    });
    lines.concat()
}
