//! `DECLARE`, `SET VARIABLE` and `DROP TEMPORARY VARIABLE`.

use super::Parser;
use crate::lexer::Kind;
use crate::{Expr, Literal, Plan, Result, Select, VariableChange};

impl Parser<'_> {
    /// Reads such a statement if one comes next.
    pub(super) fn variable_change(&mut self) -> Result<Option<VariableChange>> {
        let has_target = self.ahead(2).is_name() || self.ahead(2).is("(");
        if self.eat("DECLARE") {
            self.declaration().map(Some)
        } else if has_target && self.eat_any(&["SET VAR", "SET VARIABLE"]) {
            self.assignments_to_variables().map(Some)
        } else if self.at("DROP")
            && self.ahead(2).is_any(&["VARIABLE", "VAR"])
            && self.eat_any(&["DROP TEMPORARY", "DROP TEMP"])
        {
            self.take();
            let if_exists = self.eat("IF EXISTS");
            Ok(Some(VariableChange::Drop { name: self.variable_name()?, if_exists }))
        } else {
            Ok(None)
        }
    }

    fn declaration(&mut self) -> Result<VariableChange> {
        if self.at("@") {
            return self.invalid("@ is T-SQL: a variable has a plain name");
        }
        let replace = self.eat("OR REPLACE");
        self.eat_any(&["VARIABLE", "VAR"]);
        let names = self.list(Self::variable_name)?;
        let has_type = !self.peek().is_any(&["DEFAULT", "="]);
        let data_type = has_type.then(|| self.data_type()).transpose()?;
        let value = match self.eat_any(&["DEFAULT", "="]) {
            true => self.expression()?,
            false => Expr::Literal(Literal::Null),
        };
        Ok(VariableChange::Declare { names, replace, data_type, query: row(vec![value]) })
    }

    fn assignments_to_variables(&mut self) -> Result<VariableChange> {
        if self.at("(") {
            let names = self.tuple(Self::variable_name)?;
            self.expect("=")?;
            return Ok(VariableChange::Assign { names, query: self.parenthesized(Self::query)? });
        }
        let pairs = self.list(|parser| {
            let name = parser.variable_name()?;
            parser.expect("=")?;
            if parser.ahead(1).is_any(&[",", ";"]) || parser.ahead(1).kind == Kind::End {
                parser.refuse(&["DEFAULT"], " in SET VARIABLE")?;
            }
            Ok((name, parser.expression()?))
        })?;
        let (names, values) = pairs.into_iter().unzip();
        Ok(VariableChange::Assign { names, query: row(values) })
    }

    fn variable_name(&mut self) -> Result<String> {
        self.eat_any(&["SYSTEM . SESSION .", "SESSION ."]);
        Ok(self.name()?.to_lowercase())
    }
}

fn row(values: Vec<Expr>) -> Plan {
    Plan::Select(Box::new(Select::new(Plan::OneRow, values)))
}
