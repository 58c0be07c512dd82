//! Spark's grammar, by recursive descent. This file is the cursor that every rule shares.

mod alter;
mod call;
mod change;
mod common_table;
mod data_type;
mod expression;
mod grouping;
mod inspect;
mod interval;
mod literal;
mod pipe;
mod primary;
mod query;
mod relation;
mod reshape;
mod statement;
mod table;
mod variable;
mod window;

pub use self::grouping::MAX_GROUPING_SETS;
pub(crate) use self::literal::parse_decimal;
use crate::lexer::{Kind, Token, tokenize};
use crate::script::check_size;
use crate::{Error, ErrorKind, Parameters, Result, TableName};

/// The tallest tree that a statement may be, which bounds the stack of everything downstream.
pub const MAX_DEPTH: usize = 500;

pub(crate) struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    /// For each opening parenthesis, the position just past its closing one.
    after_group: Vec<usize>,
    position: usize,
    parameters: &'a Parameters,
    /// How many parameters have been bound.
    markers: usize,
    depth: usize,
    /// The depth of the deepest node of the subtree being read.
    peak: usize,
    /// How many tokens' worth of expressions have been copied.
    repeated: usize,
}

impl<'a> Parser<'a> {
    /// Reads all of `text` with one rule.
    pub fn run<T>(
        text: &'a str,
        parameters: &'a Parameters,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        check_size(text).map_err(|kind| Error::at(text, 0, kind))?;
        let tokens = tokenize(text)?;
        let mut parser = Self {
            text,
            after_group: match_parentheses(&tokens),
            tokens,
            position: 0,
            parameters,
            markers: 0,
            depth: 0,
            peak: 0,
            repeated: 0,
        };
        let result = rule(&mut parser)?;
        while parser.eat(";") {}
        if parser.peek().kind != Kind::End {
            return parser.expected("the end of the statement");
        }
        Ok(result)
    }

    fn token(&self, position: usize) -> Token<'a> {
        self.tokens[position.min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    fn ahead(&self, distance: usize) -> Token<'a> {
        self.token(self.position + distance)
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    /// Whether the next tokens are these keywords or symbols, which spaces separate.
    fn at(&self, phrase: &str) -> bool {
        let mut words = phrase.split(' ').enumerate();
        words.all(|(distance, word)| self.ahead(distance).is(word))
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            self.position += phrase.split(' ').count();
        }
        found
    }

    fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// Reads the first phrase that comes next, and gives its meaning.
    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        let found = choices.iter().find(|(phrase, _)| self.eat(phrase));
        found.map(|(_, meaning)| *meaning)
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        for word in phrase.split(' ') {
            if !self.eat(word) {
                return self.expected(&format!("`{word}`"));
            }
        }
        Ok(())
    }

    /// Reads `rule` if `phrase` introduces it.
    fn after<T>(
        &mut self,
        phrase: &str,
        rule: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.eat(phrase).then(|| rule(self)).transpose()
    }

    fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(",") {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = rule(self)?;
        self.expect(")")?;
        Ok(inside)
    }

    fn tuple<T>(&mut self, rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|parser| parser.list(rule))
    }

    /// The token after the parenthesis that closes the one at `position`.
    fn after_group(&self, position: usize) -> Token<'a> {
        self.token(self.after_group[position])
    }

    /// Reads a subtree.
    #[recursive::recursive]
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer_peak = std::mem::replace(&mut self.peak, self.depth);
        self.depth += 1;
        self.grow()?;
        let subtree = rule(self)?;
        self.depth -= 1;
        self.peak = self.peak.max(outer_peak);
        Ok(subtree)
    }

    /// Counts a node put on top of the subtree read so far, as each `+` of a sum is.
    fn grow(&mut self) -> Result<()> {
        self.peak += 1;
        if self.peak > MAX_DEPTH {
            return self.unsupported(format!("SQL nested over {MAX_DEPTH} levels deep"));
        }
        Ok(())
    }

    fn name(&mut self) -> Result<String> {
        if self.at("IDENTIFIER (") && self.ahead(2).kind != Kind::Word {
            let Ok([name]) = <[String; 1]>::try_from(self.identifier_clause()?) else {
                return self.invalid("this IDENTIFIER must give a name of one part");
            };
            return Ok(name);
        }
        let token = self.peek();
        let name = match token.kind {
            Kind::Backticked => token.text[1..token.text.len() - 1].replace("``", "`"),
            Kind::Word if token.text.is_ascii() => token.text.to_owned(),
            Kind::Word => return self.invalid(format!("put the name {} in backticks", token.text)),
            _ => return self.expected("a name"),
        };
        self.take();
        Ok(name)
    }

    fn qualified_name(&mut self) -> Result<Vec<String>> {
        if self.at("IDENTIFIER (") {
            return self.identifier_clause();
        }
        let mut parts = vec![self.name()?];
        while parts.len() < MAX_DEPTH && self.at(".") && self.ahead(1).is_name() {
            self.take();
            parts.push(self.name()?);
        }
        Ok(parts)
    }

    /// `IDENTIFIER('a.' || :b)`, which turns text into a name and nothing else.
    fn identifier_clause(&mut self) -> Result<Vec<String>> {
        self.expect("IDENTIFIER (")?;
        let mut text = String::new();
        while self.peek().kind == Kind::String || self.at(":") {
            text.push_str(&self.string()?);
            self.eat("||");
        }
        if !self.eat(")") {
            return self.unsupported("IDENTIFIER of anything but strings joined with ||");
        }
        let parts = Parser::run(&text, self.parameters, |parser| {
            let mut parts = vec![parser.name()?];
            while parser.eat(".") {
                parts.push(parser.name()?);
            }
            Ok(parts)
        });
        parts.or_else(|_| self.invalid(format!("IDENTIFIER needs a name, but got '{text}'")))
    }

    pub(crate) fn table_name(&mut self) -> Result<TableName> {
        let parts = self.qualified_name()?;
        if self.at("-") && self.ahead(1).is_name() {
            return self.invalid("put a name that has a hyphen in backticks");
        }
        Ok(TableName(parts))
    }

    fn fail<T>(&self, kind: ErrorKind) -> Result<T> {
        Err(Error::at(self.text, self.peek().offset, kind))
    }

    fn invalid<T>(&self, cause: impl Into<String>) -> Result<T> {
        self.fail(ErrorKind::Syntax(cause.into()))
    }

    fn unsupported<T>(&self, what: impl Into<String>) -> Result<T> {
        self.fail(ErrorKind::Unsupported(what.into()))
    }

    /// Refuses by name whichever of these phrases comes next.
    fn refuse(&self, phrases: &[&str], context: &str) -> Result<()> {
        match phrases.iter().find(|phrase| self.at(phrase)) {
            Some(phrase) => self.unsupported(format!("{phrase}{context}")),
            None => Ok(()),
        }
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end of the statement".to_owned(),
            // A string may be a secret.
            Kind::String => "a string".to_owned(),
            _ => format!("`{:.60}`", token.text.trim_matches('`')),
        };
        self.invalid(format!("syntax error: expected {what}, but found {found}"))
    }
}

fn match_parentheses(tokens: &[Token<'_>]) -> Vec<usize> {
    let mut after_group = vec![tokens.len(); tokens.len()];
    let mut open = Vec::new();
    for (position, token) in tokens.iter().enumerate() {
        if token.is("(") {
            open.push(position);
        } else if token.is(")")
            && let Some(start) = open.pop()
        {
            after_group[start] = position + 1;
        }
    }
    after_group
}
