//! What a statement does to the session. The front end tells, since only it can parse SQL.

/// One statement of a script, as far as resuming and the dry run need to know it.
#[derive(Debug, Clone)]
pub struct Outline {
    pub text: String,
    pub line: usize,
    pub effect: Effect,
    /// The tables and views that it reads, spelt as in [`Effect::View`].
    pub reads: Vec<String>,
    /// The table that it creates, changes or drops.
    pub target: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    /// It declares, drops, caches or uncaches the view of this name.
    View(String),
    /// It changes the session in another way, as `SET` and `USE` do.
    Session,
    /// It gives its target new rows, whatever that held.
    Fill,
    /// It changes its target's rows.
    Change,
    /// It is a query, or any other statement.
    Work,
}
