//! `ALTER TABLE` and `COMMENT ON`.

use super::Parser;
use crate::lexer::Kind;
use crate::{Alteration, ColumnChange, ColumnPath, Field, NewColumn, Position, Result, Statement};

impl Parser<'_> {
    /// What follows `ALTER TABLE`.
    pub(super) fn alter_table(&mut self) -> Result<Statement> {
        let table = self.table_name()?;
        let change = if self.eat_any(&["ADD COLUMNS", "ADD COLUMN"]) {
            Alteration::AddColumns(self.perhaps_tuple(Self::new_column)?)
        } else if self.eat("ADD CONSTRAINT") {
            let name = self.name()?;
            self.refuse(&["PRIMARY KEY", "FOREIGN KEY", "UNIQUE"], " on a table")?;
            self.expect("CHECK")?;
            Alteration::AddConstraint { name, check: self.expression_text()? }
        } else if self.eat("DROP CONSTRAINT") {
            let if_exists = self.eat("IF EXISTS");
            Alteration::DropConstraint { name: self.name()?, if_exists }
        } else if self.eat_any(&["DROP COLUMNS", "DROP COLUMN"]) {
            let if_exists = self.eat("IF EXISTS");
            Alteration::DropColumns {
                columns: self.perhaps_tuple(Self::qualified_name)?,
                if_exists,
            }
        } else if self.eat("RENAME COLUMN") {
            let column = self.qualified_name()?;
            self.expect("TO")?;
            Alteration::RenameColumn { column, to: self.name()? }
        } else if self.eat("RENAME TO") {
            Alteration::Rename(self.table_name()?)
        } else if self.eat_any(&["ALTER", "CHANGE"]) {
            self.eat("COLUMN");
            Alteration::ChangeColumns(self.list(Self::column_changes)?.concat())
        } else if self.eat("SET TBLPROPERTIES") {
            Alteration::SetProperties(self.properties()?)
        } else if self.eat("UNSET TBLPROPERTIES") {
            self.eat("IF EXISTS");
            Alteration::UnsetProperties(self.tuple(Self::property_key)?)
        } else if self.eat("CLUSTER BY NONE") {
            Alteration::ClusterBy(Vec::new())
        } else if self.eat("CLUSTER BY") {
            Alteration::ClusterBy(self.tuple(Self::qualified_name)?)
        } else if self.peek().kind == Kind::Word {
            let words = format!("{} {}", self.peek().text, self.ahead(1).text);
            let is_phrase = self.ahead(1).kind == Kind::Word;
            let change = if is_phrase { &words } else { self.peek().text };
            return self.unsupported(format!("ALTER TABLE ... {}", change.to_uppercase()));
        } else {
            return self.expected("a change such as ADD COLUMN");
        };
        Ok(Statement::Alter { table, change })
    }

    /// What follows `COMMENT ON`.
    pub(super) fn comment_on(&mut self) -> Result<Statement> {
        self.refuse(&["SCHEMA", "DATABASE", "NAMESPACE"], " in COMMENT ON")?;
        self.expect("TABLE")?;
        let table = self.table_name()?;
        self.expect("IS")?;
        let comment = if self.eat("NULL") { String::new() } else { self.string()? };
        Ok(Statement::Alter { table, change: Alteration::Comment(comment) })
    }

    /// An expression in parentheses, as Delta keeps it: its tokens, with a space between each two.
    pub(super) fn expression_text(&mut self) -> Result<String> {
        let (first, markers) = (self.position + 1, self.markers);
        self.parenthesized(Self::expression)?;
        if self.markers > markers {
            return self.invalid("an expression that a table keeps cannot have a parameter");
        }
        let tokens = &self.tokens[first..self.position - 1];
        let mut text = String::new();
        for (position, token) in tokens.iter().enumerate() {
            // A shift is two tokens.
            let continues = token.is(">") && text.ends_with('>');
            text.push_str(if position == 0 || continues { "" } else { " " });
            text.push_str(token.text);
        }
        Ok(text)
    }

    fn perhaps_tuple<T>(&mut self, rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.at("(") { self.tuple(rule) } else { self.list(rule) }
    }

    fn new_column(&mut self) -> Result<NewColumn> {
        let mut parent = Vec::new();
        while self.ahead(1).is(".") {
            parent.push(self.name()?);
            self.take();
        }
        let field = self.field()?;
        Ok(NewColumn { parent, field, position: self.column_position()? })
    }

    fn column_position(&mut self) -> Result<Option<Position>> {
        if self.eat("FIRST") {
            return Ok(Some(Position::First));
        }
        Ok(self.after("AFTER", Self::name)?.map(Position::After))
    }

    fn column_changes(&mut self) -> Result<Vec<(ColumnPath, ColumnChange)>> {
        let column = self.qualified_name()?;
        self.refuse(&["SET DEFAULT", "DROP DEFAULT", "SYNC IDENTITY"], " on a column")?;
        let nullability = [("SET NOT NULL", false), ("DROP NOT NULL", true)];
        let changes = if let Some(nullable) = self.choose(&nullability) {
            vec![ColumnChange::Nullable(nullable)]
        } else if self.at("COMMENT") && !self.ahead(1).is_name() {
            self.take();
            vec![ColumnChange::Comment(self.string()?)]
        } else if self.eat("TYPE") {
            vec![ColumnChange::Type(self.data_type()?)]
        } else if let Some(position) = self.column_position()? {
            vec![ColumnChange::Position(position)]
        } else {
            self.restated_column(&column)?
        };
        Ok(changes.into_iter().map(|change| (column.clone(), change)).collect())
    }

    /// Hive's `CHANGE COLUMN a a INT COMMENT 'text' AFTER b`.
    fn restated_column(&mut self, column: &[String]) -> Result<Vec<ColumnChange>> {
        let Field { name, data_type, nullable, comment } = self.field()?;
        if !nullable || !column.last().is_some_and(|old| old.eq_ignore_ascii_case(&name)) {
            return self.invalid("CHANGE COLUMN can neither rename a column nor make it NOT NULL");
        }
        let mut changes = vec![ColumnChange::Type(data_type)];
        changes.extend(comment.map(ColumnChange::Comment));
        changes.extend(self.column_position()?.map(ColumnChange::Position));
        Ok(changes)
    }
}
