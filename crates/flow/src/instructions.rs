//! An activity's cells in the order in which they run, with every `%run` followed.

use std::sync::Arc;

use crate::library::Reference;
use crate::notebook::{Code, Notebook, Plain, Step};
use crate::text::folded;
use crate::{CellError, Failure, Lakehouse, Library, Parameters, Place, Script};

/// Fabric's limits on `%run`.
const DEEPEST_RUN: usize = 5;
const MOST_CELLS_RUN: usize = 1000;

#[derive(Debug, Default)]
pub(crate) struct Instructions {
    /// The activity's own notebook.
    pub notebook: String,
    pub actions: Vec<(Place, Action)>,
    pub notices: Vec<Failure>,
    has_parameters_cell: bool,
}

#[derive(Debug)]
pub(crate) enum Action {
    Sql(String),
    Python(Arc<Code>),
    /// Sets the activity's arguments.
    Arguments,
    /// Sets the arguments of a `%run`.
    Pass(Parameters),
    /// A cell that cannot run, and that an exit probably leaves out.
    Refuse(CellError),
}

/// The session's default lakehouse, which `%%configure` must agree with.
#[derive(Clone, Copy)]
pub(crate) enum Attached<'a> {
    Given,
    Own(Option<&'a Lakehouse>),
}

impl Instructions {
    pub fn of(start: &Reference, library: &Library, attached: Attached) -> Result<Self, Failure> {
        let notebook = library.get(start)?;
        let found = Self {
            notebook: notebook.name.clone(),
            has_parameters_cell: notebook.cells.iter().any(|cell| cell.is_parameters),
            ..Self::default()
        };
        let mut walk =
            Walk { library, start, attached, found, cells_run: 0, may_have_exited: false };
        walk.follow(&notebook, None, 0)?;
        Ok(walk.found)
    }

    pub fn python(&self) -> impl Iterator<Item = (&Place, &Code)> {
        self.actions.iter().filter_map(|(place, action)| match action {
            Action::Python(code) => Some((place, &**code)),
            _ => None,
        })
    }

    pub fn needs_python(&self) -> bool {
        self.python().any(|(_, code)| code.plain.is_none())
    }

    /// The scripts and the exit value of an activity that needs no Python.
    pub fn foresee(&self, arguments: &Parameters) -> Result<(Vec<Script>, String), Failure> {
        let (mut scripts, mut parameters) = (Vec::new(), Parameters::new());
        for (place, action) in &self.actions {
            let fail = |error| Failure::in_cell(place, error);
            match action {
                Action::Sql(text) => scripts.push(Script {
                    place: place.clone(),
                    text: text.clone(),
                    parameters: parameters.clone(),
                }),
                Action::Arguments => parameters.extend(arguments.clone()),
                Action::Pass(passed) => parameters.extend(passed.clone()),
                Action::Refuse(error) => return Err(fail(error.clone())),
                Action::Python(code) => {
                    for step in code.plain.iter().flatten() {
                        let (Plain::Assign(_, operand) | Plain::Exit(operand)) = step;
                        let value = operand.value(&parameters).map_err(fail)?;
                        let Plain::Assign(name, _) = step else {
                            return Ok((scripts, value.to_string()));
                        };
                        let replaces = arguments.get(name).is_some_and(|given| *given != value);
                        if replaces && !self.has_parameters_cell && place.notebook == self.notebook
                        {
                            let why = format!(
                                "this replaces the argument `{name}`, as it would in Fabric; \
                                 to make it a default, mark the cell as the parameters cell"
                            );
                            tracing::warn!("{}", fail(why.into()));
                        }
                        parameters.insert(name.clone(), value);
                    }
                }
            }
        }
        Ok((scripts, String::new()))
    }
}

struct Walk<'a> {
    library: &'a Library,
    start: &'a Reference,
    attached: Attached<'a>,
    found: Instructions,
    cells_run: usize,
    may_have_exited: bool,
}

impl Walk<'_> {
    /// True if no later cell can run. `passed` are the arguments of a `%run`.
    fn follow(
        &mut self,
        notebook: &Notebook,
        passed: Option<&Parameters>,
        depth: usize,
    ) -> Result<bool, Failure> {
        let place_of = |cell| Place { notebook: notebook.name.clone(), cell };
        let arguments = || passed.cloned().map_or(Action::Arguments, Action::Pass);
        self.found.actions.push((place_of(1), arguments()));
        for cell in &notebook.cells {
            let place = place_of(cell.number);
            let steps = match &cell.steps {
                Ok(steps) => steps,
                Err(error) => return self.refuse(place, error.clone()),
            };
            for step in steps {
                match step {
                    Step::Sql(text) => {
                        self.found.actions.push((place.clone(), Action::Sql(text.clone())));
                    }
                    Step::Python(code) => {
                        self.found.actions.push((place.clone(), Action::Python(code.clone())));
                        self.may_have_exited |= code.seems_to_exit();
                        if code.surely_exits() {
                            return Ok(true);
                        }
                    }
                    Step::Notice(notice) => {
                        self.found.notices.push(Failure::in_cell(&place, notice.clone()));
                    }
                    Step::Lakehouse(named) if !self.attached.suits(named.as_ref()) => {
                        let why = "%%configure is not run, and its defaultLakehouse is not the \
                                   session's; give --lakehouse";
                        return self.refuse(place, why.to_owned().into());
                    }
                    Step::Lakehouse(_) => {}
                    Step::Run { line, notebook, arguments } => match self.child(notebook, depth) {
                        Ok(child) if self.follow(&child, Some(arguments), depth + 1)? => {
                            return Ok(true);
                        }
                        Ok(_) => {}
                        Err(why) => return self.refuse(place, CellError::at(*line, why)),
                    },
                }
            }
            if cell.is_parameters {
                self.found.actions.push((place, arguments()));
            }
        }
        Ok(false)
    }

    /// People keep scratch cells after an exit.
    fn refuse(&mut self, place: Place, error: CellError) -> Result<bool, Failure> {
        if !self.may_have_exited {
            return Err(Failure::in_cell(&place, error));
        }
        self.found.actions.push((place, Action::Refuse(error)));
        Ok(true)
    }

    fn child(&mut self, name: &str, depth: usize) -> Result<Arc<Notebook>, String> {
        if depth == DEEPEST_RUN {
            return Err(format!(
                "%run {name} is nested more than {DEEPEST_RUN} deep: does a notebook run itself?"
            ));
        }
        let child = self.library.get(&Reference { path: name.into(), ..self.start.clone() })?;
        self.cells_run += child.cells.len().max(1);
        if self.cells_run > MOST_CELLS_RUN {
            return Err(format!("%run brings in more than {MOST_CELLS_RUN} cells"));
        }
        Ok(child)
    }
}

impl Attached<'_> {
    fn suits(self, named: Option<&Lakehouse>) -> bool {
        match self {
            Self::Given => true,
            Self::Own(own) => {
                own.zip(named).is_some_and(|(own, it)| folded(&own.name) == folded(&it.name))
            }
        }
    }
}
