//! Making Fabric match a package, and undoing that.
//!
//! Every step compares before it writes, so a repeat changes nothing and finishes what an
//! interruption left. Refusals come before the first write.

use chrono::Utc;
use lakewarden_estate::{Error, Program, ProgramKind, Result, Schedule, fold};
use serde_json::Value;
use uuid::Uuid;

use crate::code::Code;
use crate::folder::{Folder, Record};
use crate::package::POLICY;
use crate::schedule::describe;
use crate::{
    Action, Changes, Home, Name, Package, RunStatus, Scheduling, Status, Wish, definition,
};

pub struct Deployment<'a> {
    home: &'a Home<'a>,
    name: Name,
    /// The item's description. It shows whose an item is when the record was never finished.
    mark: String,
    folder: Folder<'a>,
    /// One, unless a change of kind was interrupted.
    own: Vec<Program>,
    others: Vec<Program>,
}

impl<'a> Deployment<'a> {
    /// It need not exist.
    pub fn open(home: &'a Home<'a>, name: Name) -> Result<Self> {
        let mark = format!(
            "Made by lakewarden deploy. Its files are in {} of lakehouse {}.",
            name.folder(),
            home.lakehouse.id
        );
        let folder = Folder::open(home, &name, &mark)?;
        let recorded = folder.record.as_ref().and_then(|record| record.item.as_ref());
        let is_own = |Program { item, .. }: &Program| {
            Some(&item.id) == recorded
                || item.name == name.as_str() && item.description.as_ref() == Some(&mark)
        };
        let (own, others) = home.estate.programs(&home.workspace)?.into_iter().partition(is_own);
        Ok(Self { home, name, mark, folder, own, others })
    }

    pub fn exists(&self) -> bool {
        self.folder.record.is_some() || !self.own.is_empty()
    }

    pub fn kind(&self) -> Option<ProgramKind> {
        self.program().map(|program| program.kind)
    }

    pub fn has_policy(&self) -> bool {
        self.folder.has_content(POLICY)
    }

    pub fn parameter_names(&self) -> Vec<String> {
        self.record().parameters
    }

    pub fn apply(
        &mut self,
        package: &Package,
        kind: ProgramKind,
        scheduling: &Scheduling,
        changes: &mut Changes,
    ) -> Result<()> {
        self.ensure_name_is_free(kind)?;
        let files = package.files();
        let actions =
            files.iter().map(|file| self.folder.compare(file)).collect::<Result<Vec<_>>>()?;
        let mut record = self.record();
        let written = files.iter().zip(&actions).filter(|(_, action)| **action != Action::Keep);
        record.files.extend(written.map(|(file, _)| file.name.clone()));
        self.folder.save(record.clone(), changes)?;
        for (file, action) in files.iter().zip(actions) {
            changes.make(action, self.folder.shown(&file.name), || self.folder.write(file))?;
        }

        self.put_program(package, kind, changes)?;
        let (current, outdated): (Vec<_>, Vec<_>) = self.own.iter().partition(|it| it.kind == kind);
        let current =
            current.into_iter().max_by_key(|it| Some(&it.item.id) == record.item.as_ref());
        let inherited = self.inherited(&outdated)?;
        let scheduling = match scheduling {
            Scheduling::Unchanged => inherited.as_ref().unwrap_or(scheduling),
            given => given,
        };
        record.schedule = self.put_schedule(current, scheduling, changes)?;
        record.item = current.map(|program| program.item.id.clone());
        outdated.into_iter().try_for_each(|program| self.delete(program, changes))?;
        self.own.retain(|program| program.kind == kind);

        self.folder.prune(&files, changes)?;
        record.files.retain(|name| files.iter().any(|file| file.name == *name));
        record.version = env!("CARGO_PKG_VERSION").into();
        record.parameters = package.parameter_names(kind);
        self.folder.save(record, changes)
    }

    /// What runs have written stays: the history, the state and the reports.
    pub fn remove(&self, changes: &mut Changes) -> Result<()> {
        self.own.iter().try_for_each(|program| self.delete(program, changes))?;
        self.folder.remove(changes)
    }

    /// Starts a run, tells `started` its id, and waits for its end.
    pub fn run(
        &self,
        parameters: &[(String, Value)],
        started: impl FnOnce(Uuid),
    ) -> Result<RunStatus> {
        let gone = || Error::Failed(format!("the item {} is gone: deploy it again", self.name));
        Ok(self.program().ok_or_else(gone)?.run(parameters, started)?.into())
    }

    pub fn status(&self) -> Result<Status> {
        let record = self.record();
        let missing = record.files.iter().filter(|name| !self.folder.has(name));
        let missing = missing.map(|name| self.folder.shown(name)).collect();
        Status::read(&self.name, &record, self.program(), missing)
    }

    fn record(&self) -> Record {
        let new = || Record { mark: self.mark.clone(), ..Record::default() };
        self.folder.record.clone().unwrap_or_else(new)
    }

    fn program(&self) -> Option<&Program> {
        let recorded = self.record().item;
        self.own.iter().max_by_key(|program| Some(&program.item.id) == recorded.as_ref())
    }

    fn is_own(&self, schedule: &Schedule) -> bool {
        Some(schedule.id) == self.record().schedule
    }

    fn shown(&self, kind: ProgramKind, name: &str) -> String {
        format!("{kind} {}/{name}", self.home.workspace.name)
    }

    fn ensure_name_is_free(&self, kind: ProgramKind) -> Result<()> {
        let is_namesake =
            |it: &&Program| it.kind == kind && fold(&it.item.name) == fold(self.name.as_str());
        match self.others.iter().find(is_namesake) {
            Some(other) if self.own.iter().all(|own| own.kind != kind) => {
                Err(Error::Usage(format!(
                    "the {} is not this deployment's, so it is not replaced: choose another --name",
                    self.shown(kind, &other.item.name)
                )))
            }
            _ => Ok(()),
        }
    }

    fn put_program(
        &mut self,
        package: &Package,
        kind: ProgramKind,
        changes: &mut Changes,
    ) -> Result<()> {
        let code = Code { package, url: Some(self.folder.url()?) };
        let Home { estate, workspace, .. } = self.home;
        let name = self.name.as_str();
        let mut existing = self.own.iter().filter(|program| program.kind == kind).peekable();
        if existing.peek().is_none() {
            let (new, _) = definition::wanted(kind, &code, self.home, &[]);
            let create = || estate.create_program(workspace, kind, name, &self.mark, &new);
            let created = changes.make(Action::Create, self.shown(kind, name), create)?;
            self.own.extend(created);
            return Ok(());
        }
        for program in existing {
            let current = program.definition(definition::format_of(kind))?;
            let (new, is_current) = definition::wanted(kind, &code, self.home, &current);
            let subject = self.shown(kind, &program.item.name);
            changes.make(Action::needed(Some(is_current)), subject, || program.update(&new))?;
        }
        Ok(())
    }

    /// The live schedule of an item that gives way to one of the other kind.
    fn inherited(&self, outdated: &[&Program]) -> Result<Option<Scheduling>> {
        let mut schedules = Vec::new();
        for program in outdated {
            schedules.extend(program.schedules()?);
        }
        let is_live =
            |it: &Schedule| self.is_own(it) && it.enabled && it.timing.end > Some(Utc::now());
        Ok(schedules.into_iter().find(is_live).map(|it| Scheduling::On(Wish(it.timing))))
    }

    /// Gives the id of the deployment's schedule. In a dry run, there may be no program yet.
    fn put_schedule(
        &self,
        program: Option<&Program>,
        scheduling: &Scheduling,
        changes: &mut Changes,
    ) -> Result<Option<Uuid>> {
        let now = Utc::now();
        let schedules = program.map_or(Ok(Vec::new()), Program::schedules)?;
        let own = schedules.iter().find(|schedule| self.is_own(schedule));
        let wish = match (scheduling, program.zip(own)) {
            (Scheduling::On(wish), _) => wish,
            (_, None) => return Ok(None),
            (Scheduling::Unchanged, Some((_, own))) => {
                changes.keep(subject(own));
                return Ok(Some(own.id));
            }
            (Scheduling::Off, Some((program, own))) => {
                changes.make(Action::Delete, subject(own), || program.delete_schedule(own.id))?;
                return Ok(None);
            }
        };
        let is_right = |it: &Schedule| it.enabled && wish.is_met_by(&it.timing, now);
        // An interrupted deployment may have made one that it never recorded.
        let own = own.or(schedules.iter().find(|schedule| is_right(schedule)));
        let timing = wish.timing(now);
        let put = || match (program, own) {
            (Some(program), Some(own)) => program.change_schedule(own.id, &timing).map(|()| None),
            (program, _) => program.map(|program| program.add_schedule(&timing)).transpose(),
        };
        let subject = format!("schedule {}", describe(&timing));
        let added = changes.make(Action::needed(own.map(is_right)), subject, put)?;
        Ok(added.flatten().or(own.map(|own| own.id)))
    }

    /// Schedules first: a deleted item can be restored, and must not then start running.
    fn delete(&self, program: &Program, changes: &mut Changes) -> Result<()> {
        for schedule in program.schedules()? {
            match self.is_own(&schedule) {
                true => changes.make(Action::Delete, subject(&schedule), || {
                    program.delete_schedule(schedule.id)
                }),
                false => {
                    let subject = format!("{}, which goes with its item", subject(&schedule));
                    changes.make(Action::Delete, subject, || Ok(()))
                }
            }?;
        }
        let subject = self.shown(program.kind, &program.item.name);
        changes.make(Action::Delete, subject, || program.delete()).map(drop)
    }
}

fn subject(schedule: &Schedule) -> String {
    format!("schedule {}", describe(&schedule.timing))
}
