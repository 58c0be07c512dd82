//! Statements that create, fill and maintain a table.

use super::Parser;
use crate::lexer::Kind;
use crate::{
    CreateTable, Expr, Field, Insert, InsertColumns, Literal, Plan, Result, Statement, TableName,
};

const UNSUPPORTED_TABLE_CLAUSES: &[&str] = &[
    "OPTIONS",
    "CLUSTERED BY",
    "SKEWED BY",
    "ROW FORMAT",
    "STORED AS",
    "STORED BY",
    "SHALLOW CLONE",
    "DEEP CLONE",
    "CLONE",
    "DEFAULT COLLATION",
];

impl Parser<'_> {
    /// What follows `CREATE [OR REPLACE] TABLE`.
    pub(super) fn create_table(&mut self, replace: bool) -> Result<CreateTable> {
        let if_not_exists = !replace && self.eat("IF NOT EXISTS");
        let mut table =
            CreateTable { replace, if_not_exists, ..CreateTable::named(self.table_name()?) };
        if !replace && self.eat("LIKE") {
            table.like = Some(self.table_name()?);
            self.eat("USING DELTA");
            if self.peek().kind == Kind::Word {
                return self.unsupported("a further clause in CREATE TABLE ... LIKE");
            }
            return Ok(table);
        }
        if self.at("(") && !self.is_query(self.position + 1) {
            table.columns = self.tuple(|parser| parser.column(&mut table.generated))?;
        }
        if let Some(format) = self.after("USING", Self::name)?
            && !format.eq_ignore_ascii_case("delta")
        {
            return self.unsupported(format!("a table USING {format}"));
        }
        self.table_clauses(&mut table)?;
        if self.eat("AS") || self.at("(") || self.is_query(self.position) {
            if !table.columns.is_empty() {
                return self.invalid("CREATE TABLE takes either column types or a query, not both");
            }
            table.query = Some(self.query()?);
        } else if table.columns.is_empty()
            && table.location.is_none()
            && self.peek().kind == Kind::End
        {
            return self.unsupported("CREATE TABLE with neither columns nor a query");
        }
        Ok(table)
    }

    fn column(&mut self, generated: &mut Vec<(String, String)>) -> Result<Field> {
        self.refuse(&["CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY"], " on a table")?;
        let name = self.name()?;
        let mut field = Field { name, data_type: self.data_type()?, nullable: true, comment: None };
        loop {
            self.field_options(&mut field)?;
            if self.at("GENERATED ALWAYS AS (") && self.eat("GENERATED ALWAYS AS") {
                let start = self.peek().end();
                self.expression_text()?;
                let written = &self.text[start..self.token(self.position - 1).offset];
                generated.push((field.name.clone(), written.trim().to_owned()));
            } else if self.at("GENERATED") {
                return self.unsupported("an identity column");
            } else {
                let options =
                    ["DEFAULT", "CONSTRAINT", "PRIMARY KEY", "UNIQUE", "CHECK", "REFERENCES"];
                return self.refuse(&options, " on a column").map(|()| field);
            }
        }
    }

    fn table_clauses(&mut self, table: &mut CreateTable) -> Result<()> {
        let clauses = ["PARTITIONED BY", "CLUSTER BY", "TBLPROPERTIES", "COMMENT", "LOCATION"];
        let mut seen = Vec::new();
        while let Some(clause) = clauses.into_iter().find(|clause| self.eat(clause)) {
            if seen.contains(&clause) {
                return self.invalid(format!("{clause} appears twice"));
            }
            seen.push(clause);
            match clause {
                "TBLPROPERTIES" => table.properties = self.properties()?,
                "CLUSTER BY" => table.cluster_by = self.tuple(Self::qualified_name)?,
                "COMMENT" => table.comment = Some(self.string()?),
                "LOCATION" => table.location = Some(self.string()?),
                _ => {
                    table.partitioned_by = self.tuple(|parser| {
                        if parser.ahead(1).is("(") {
                            return parser.invalid("a Delta table is partitioned by plain columns");
                        }
                        if parser.ahead(1).is_any(&[",", ")"]) {
                            return parser.name();
                        }
                        let column = parser.field()?;
                        let name = column.name.clone();
                        table.columns.push(column);
                        Ok(name)
                    })?;
                }
            }
        }
        self.refuse(UNSUPPORTED_TABLE_CLAUSES, " in CREATE TABLE")
    }

    pub(super) fn properties(&mut self) -> Result<Vec<(String, String)>> {
        let mut keys = Vec::new();
        self.tuple(|parser| {
            let key = parser.property_key()?;
            if keys.contains(&key) {
                return parser.invalid(format!("the property {key} appears twice"));
            }
            keys.push(key.clone());
            parser.eat("=");
            let value = if parser.peek().is_any(&["TRUE", "FALSE"]) {
                parser.take().text.to_lowercase()
            } else if parser.peek().kind == Kind::Number {
                parser.take().text.to_owned()
            } else {
                parser.string()?
            };
            Ok((key, value))
        })
    }

    pub(super) fn property_key(&mut self) -> Result<String> {
        match self.peek().kind {
            Kind::String => Ok(self.single_string()),
            _ => Ok(self.qualified_name()?.join(".")),
        }
    }

    /// What follows `INSERT`.
    pub(super) fn insert(&mut self) -> Result<Insert> {
        let Some(overwrite) = self.choose(&[("INTO", false), ("OVERWRITE", true)]) else {
            return self.expected("`INTO` or `OVERWRITE`");
        };
        self.refuse(&["DIRECTORY", "LOCAL DIRECTORY"], " in INSERT")?;
        self.eat("TABLE");
        let table = self.table_name()?;
        let partitions = self.after("PARTITION", |parser| {
            parser.tuple(|parser| Ok((parser.name()?, parser.after("=", Self::value_expression)?)))
        })?;
        self.refuse(&["IF NOT EXISTS", "REPLACE USING", "REPLACE ON", "WITH ("], " in INSERT")?;
        let may_replace = !overwrite && partitions.is_none();
        let replace_where = may_replace.then(|| self.after("REPLACE WHERE", Self::expression));
        let replace_where = replace_where.transpose()?.flatten();
        let columns = if self.eat("BY NAME") {
            InsertColumns::ByName
        } else if self.at("(") && !self.is_query(self.position + 1) {
            InsertColumns::Listed(self.tuple(Self::name)?)
        } else {
            InsertColumns::ByPosition
        };
        let query = self.query()?;
        if let Plan::Values(rows) = &query
            && rows.iter().flatten().any(is_default)
        {
            return self.unsupported("DEFAULT in INSERT");
        }
        let partitions = partitions.unwrap_or_default();
        Ok(Insert { table, overwrite, partitions, replace_where, columns, query })
    }

    /// What follows `REORG`.
    pub(super) fn reorg(&mut self) -> Result<Statement> {
        self.expect("TABLE")?;
        let table = self.table_name()?;
        let filter = self.after("WHERE", Self::expression)?;
        self.expect("APPLY (")?;
        self.refuse(&["UPGRADE"], " in REORG")?;
        self.expect("PURGE )")?;
        Ok(Statement::Purge { table, filter })
    }

    pub(super) fn optimize(&mut self) -> Result<Statement> {
        let table = self.table_or_path()?;
        let full = self.eat("FULL");
        let filter = self.after("WHERE", Self::expression)?;
        let zorder_by = self.after("ZORDER BY", |parser| {
            let column = |parser: &mut Self| Ok(parser.qualified_name()?.join("."));
            if parser.at("(") { parser.tuple(column) } else { parser.list(column) }
        })?;
        Ok(Statement::Optimize {
            table,
            full,
            filter,
            zorder_by: zorder_by.unwrap_or_default(),
            vorder: self.eat("VORDER"),
        })
    }

    pub(super) fn vacuum(&mut self) -> Result<Statement> {
        let table = self.table_or_path()?;
        let (mut retain_hours, mut dry_run) = (None, false);
        loop {
            self.refuse(&["LITE", "USING INVENTORY"], " in VACUUM")?;
            if retain_hours.is_none() && self.eat("RETAIN") {
                retain_hours = Some(self.hours()?);
            } else if self.eat("DRY RUN") {
                dry_run = true;
            } else if !self.eat("FULL") {
                return Ok(Statement::Vacuum { table, retain_hours, dry_run });
            }
        }
    }

    fn hours(&mut self) -> Result<f64> {
        let hours = match self.at(":").then(|| self.constant()).transpose()?.flatten() {
            None => self.number()?,
            Some(Literal::Int(hours)) if hours >= 0 => f64::from(hours),
            Some(_) => return self.invalid("RETAIN takes a number of hours"),
        };
        self.expect("HOURS")?;
        Ok(hours)
    }

    pub(super) fn table_or_path(&mut self) -> Result<TableName> {
        if self.peek().kind != Kind::String {
            return self.table_name();
        }
        let path = self.string()?;
        if !path.contains('/') {
            return self.invalid("a table's path needs a folder, as in 'Tables/sales'");
        }
        Ok(TableName(vec!["delta".to_owned(), path]))
    }
}

pub(super) fn is_default(value: &Expr) -> bool {
    matches!(value, Expr::Column(parts) if parts.len() == 1 && parts[0].eq_ignore_ascii_case("default"))
}
