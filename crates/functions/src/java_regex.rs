//! Java's regular expressions, refusing whatever would match differently here.
//!
//! The `regex` crate runs those that need no backtracking, and `fancy-regex` the others.

use std::iter::Peekable;
use std::ops::Range;
use std::str::Chars;

use crate::error::{invalid, unsupported};
use crate::{Error, Result};

/// What Java's `.` and `$` take for the end of a line.
const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
/// The end, or a final line break.
const EXACT_DOLLAR: &str = r"(?:\z|(?=\r\n\z)|(?<!\r)(?=\n\z)|(?=[\r\x{85}\x{2028}\x{2029}]\z))";

pub(crate) struct JavaRegex {
    engine: Engine,
    /// For text that ends in a line break, before which Java's `$` also matches.
    exact: Option<Engine>,
    is_multiline: bool,
    /// The one character that it matches, if it is that plain.
    pub letter: Option<char>,
}

enum Engine {
    Plain(regex::Regex),
    Backtracking(fancy_regex::Regex),
}

/// Where a match is, and its groups from the first if they were asked for.
pub(crate) struct Found {
    pub whole: Range<usize>,
    pub groups: Vec<Option<Range<usize>>>,
}

impl Engine {
    fn find(&self, text: &str, at: usize, with_groups: bool) -> Result<Option<Found>> {
        let found = |whole: Option<_>, groups| whole.map(|whole| Found { whole, groups });
        Ok(match self {
            Self::Plain(regex) if !with_groups => {
                found(regex.find_at(text, at).map(|it| it.range()), Vec::new())
            }
            Self::Plain(regex) => regex.captures_at(text, at).and_then(|all| {
                let mut ranges = all.iter().map(|group| group.map(|it| it.range()));
                found(ranges.next()?, ranges.collect())
            }),
            Self::Backtracking(regex) => {
                let all = regex.captures_from_pos(text, at);
                let all =
                    all.map_err(|_| unsupported!("a regular expression that backtracks so much"))?;
                all.and_then(|all| {
                    let mut ranges = all.iter().map(|group| group.map(|it| it.range()));
                    found(ranges.next()?, ranges.collect())
                })
            }
        })
    }
}

impl JavaRegex {
    pub fn new(pattern: &str) -> Result<Self> {
        let (engine, found) = Translation::compile(pattern, "$")?;
        let exact = found.has_dollar.then(|| Translation::compile(pattern, EXACT_DOLLAR).ok());
        let exact = exact.map(|it| it.map(|(engine, _)| engine));
        // A form that will not compile leaves such text to be refused.
        let is_multiline = found.is_multiline || matches!(exact, Some(None));
        Ok(Self { engine, exact: exact.flatten(), is_multiline, letter: lone_letter(pattern) })
    }

    /// The form that matches this text as Java would.
    fn suited_to(&self, text: &str) -> Result<&Engine> {
        let is_unusual =
            || text.is_empty() || text.ends_with('\n') || text.contains(&LINE_ENDS[1..]);
        match &self.exact {
            _ if self.is_multiline && is_unusual() => Err(unsupported!(
                "matching ^ or $ in several lines with a final or unusual line break"
            )),
            Some(exact) if text.ends_with(LINE_ENDS) => Ok(exact),
            _ => Ok(&self.engine),
        }
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self.suited_to(text)? {
            Engine::Plain(regex) => Ok(regex.is_match(text)),
            engine => Ok(engine.find(text, 0, false)?.is_some()),
        }
    }

    pub fn first(&self, text: &str, with_groups: bool) -> Result<Option<Found>> {
        self.suited_to(text)?.find(text, 0, with_groups)
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        match &self.engine {
            Engine::Plain(regex) => regex.capture_names().position(|known| known == Some(name)),
            Engine::Backtracking(regex) => regex.capture_names().position(|it| it == Some(name)),
        }
    }

    /// Every match. Unlike the crates' own iterators, Java's finds an empty match after another.
    pub fn matches(&self, text: &str, with_groups: bool) -> impl Iterator<Item = Result<Found>> {
        let mut start = 0;
        let mut next = move || {
            let at = std::mem::replace(&mut start, usize::MAX);
            if at > text.len() {
                return Ok(None);
            }
            let Some(found) = self.suited_to(text)?.find(text, at, with_groups)? else {
                return Ok(None);
            };
            let after = text[found.whole.end..].chars().next().filter(|_| found.whole.is_empty());
            // Java would step into the middle of a character that is beyond 16 bits.
            if after.is_some_and(|letter| letter.len_utf16() > 1) {
                return Err(unsupported!(
                    "an empty match of a regular expression before a character such as an emoji"
                ));
            }
            start = found.whole.end + after.map_or(found.whole.is_empty().into(), char::len_utf8);
            Ok(Some(found))
        };
        std::iter::from_fn(move || next().transpose())
    }
}

fn lone_letter(pattern: &str) -> Option<char> {
    match pattern.chars().take(3).collect::<Vec<_>>()[..] {
        [letter] if !r".$|()[{^?*+\".contains(letter) => Some(letter),
        ['\\', letter] if letter.is_ascii_punctuation() => Some(letter),
        _ => None,
    }
}

#[derive(Clone, Copy, Default)]
struct Flags {
    dot_matches_all: bool,
    ignores_case: bool,
    folds_beyond_ascii: bool,
}

struct Translation<'p> {
    pattern: &'p str,
    /// What is written for `$`.
    dollar: &'static str,
    rest: Peekable<Chars<'p>>,
    out: String,
    flags: Flags,
    has_dollar: bool,
    is_multiline: bool,
    backtracks: bool,
}

impl<'p> Translation<'p> {
    fn compile(pattern: &'p str, dollar: &'static str) -> Result<(Engine, Self)> {
        let mut translation = Self {
            pattern,
            dollar,
            rest: pattern.chars().peekable(),
            out: String::new(),
            flags: Flags::default(),
            has_dollar: false,
            is_multiline: false,
            backtracks: dollar == EXACT_DOLLAR,
        };
        translation.run()?;
        let Self { out, backtracks, .. } = &translation;
        let engine = match backtracks {
            true => {
                fancy_regex::Regex::new(out).map(Engine::Backtracking).map_err(|it| it.to_string())
            }
            false => regex::Regex::new(out).map(Engine::Plain).map_err(|it| it.to_string()),
        };
        let engine = engine.map_err(|cause| {
            unsupported!(
                "the regular expression '{pattern}' ({})",
                cause.lines().last().unwrap_or_default()
            )
        })?;
        Ok((engine, translation))
    }

    fn refuse(&self, feature: &str) -> Error {
        unsupported!("{feature} in the regular expression '{}'", self.pattern)
    }

    fn wrong(&self, cause: &str) -> Error {
        invalid!("[INVALID_PARAMETER_VALUE] the regular expression '{}' has {cause}", self.pattern)
    }

    fn next_is(&mut self, expected: char) -> bool {
        self.rest.next_if_eq(&expected).is_some()
    }

    fn until(&mut self, end: char) -> String {
        self.rest.by_ref().take_while(|&letter| letter != end).collect()
    }

    fn run(&mut self) -> Result<()> {
        let (mut outer_flags, mut class_depth) = (Vec::new(), 0);
        while let Some(letter) = self.rest.next() {
            match letter {
                '\\' if class_depth == 0 && self.next_is('R') => {
                    self.out.push_str(r"(?:\r\n|[\n\x0B\f\r\x{85}\x{2028}\x{2029}])");
                }
                '\\' => self.escape()?,
                '[' => {
                    class_depth += 1;
                    let opening = if self.next_is('^') { "[^" } else { "[" };
                    self.out.push_str(opening);
                    // Neither closes the class here, nor names a POSIX one.
                    if let Some(first) = self.rest.next_if(|&first| matches!(first, ']' | ':')) {
                        self.literal(first)?;
                    }
                }
                ']' if class_depth > 0 => {
                    class_depth -= 1;
                    self.out.push(']');
                }
                '-' if class_depth > 0 && self.rest.peek() == Some(&'-') => {
                    return Err(self.refuse("'--' within a class"));
                }
                '-' | '&' if class_depth > 0 => self.out.push(letter),
                _ if class_depth > 0 => self.literal(letter)?,
                '(' => self.group(&mut outer_flags)?,
                ')' => {
                    self.flags = outer_flags.pop().ok_or_else(|| self.wrong("')' without '('"))?;
                    self.out.push(')');
                }
                '*' | '+' | '?' | '{' => self.quantifier(letter)?,
                '.' if self.flags.dot_matches_all => self.out.push_str("(?s:.)"),
                '.' => self.out.push_str(r"[^\n\r\x{85}\x{2028}\x{2029}]"),
                '^' | '|' => self.out.push(letter),
                '$' => {
                    self.has_dollar = true;
                    self.out.push_str(self.dollar);
                }
                _ => self.literal(letter)?,
            }
        }
        if class_depth > 0 || !outer_flags.is_empty() {
            return Err(self.wrong("an unclosed bracket"));
        }
        Ok(())
    }

    fn literal(&mut self, letter: char) -> Result<()> {
        if self.flags.ignores_case
            && !self.flags.folds_beyond_ascii
            && !letter.is_ascii()
            && (letter.is_lowercase() || letter.is_uppercase())
        {
            return Err(self.refuse("ignoring the case of a letter outside ASCII"));
        }
        self.out.push_str(&regex::escape(letter.encode_utf8(&mut [0; 4])));
        Ok(())
    }

    fn quantifier(&mut self, letter: char) -> Result<()> {
        if self.out.is_empty() {
            return Err(self.wrong("nothing to repeat"));
        }
        self.out.push(letter);
        if letter == '{' {
            let bounds = self.until('}');
            if !bounds.starts_with(|first: char| first.is_ascii_digit()) || bounds.contains(' ') {
                return Err(self.wrong("'{' without a count"));
            }
            self.out.extend([&bounds, "}"]);
        }
        if let Some(manner) = self.rest.next_if(|next| matches!(next, '?' | '+')) {
            self.backtracks |= manner == '+';
            self.out.push(manner);
        }
        match self.rest.peek() {
            Some('+' | '*' | '?' | '{') => Err(self.refuse("a repeated quantifier")),
            _ => Ok(()),
        }
    }

    fn group(&mut self, outer_flags: &mut Vec<Flags>) -> Result<()> {
        outer_flags.push(self.flags);
        self.out.push('(');
        if !self.next_is('?') {
            return Ok(());
        }
        self.out.push('?');
        let has_bracket = self.next_is('<');
        self.out.extend(has_bracket.then_some('<'));
        if let Some(kind) = self.rest.next_if(|next| matches!(next, '=' | '!' | '>')) {
            self.backtracks = true;
            self.out.push(kind);
            return Ok(());
        }
        if has_bracket {
            let name = self.until('>');
            self.out.extend([&name, ">"]);
            return Ok(());
        }
        let mut is_set = true;
        while let Some(flag) = self.rest.next() {
            self.out.push(flag);
            match flag {
                '-' => is_set = false,
                'i' => self.flags.ignores_case = is_set,
                's' => self.flags.dot_matches_all = is_set,
                'u' if is_set => self.flags.folds_beyond_ascii = true,
                'm' => self.is_multiline = true,
                ':' => break,
                ')' => {
                    outer_flags.pop();
                    break;
                }
                _ => return Err(self.refuse(&format!("'(?{flag}'"))),
            }
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<()> {
        let letter = self.rest.next().ok_or_else(|| self.wrong("a final backslash"))?;
        let class = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            's' => r" \t\n\x0B\f\r".to_owned(),
            'h' => r" \t\xA0\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}".to_owned(),
            'v' => r"\n\x0B\f\r\x{85}\x{2028}\x{2029}".to_owned(),
            'p' => self.property()?,
            _ => return self.single(letter),
        };
        self.out.extend([if letter.is_uppercase() { "[^" } else { "[" }, &class, "]"]);
        Ok(())
    }

    fn property(&mut self) -> Result<String> {
        const POSIX: &str =
            "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space";
        let name = if self.next_is('{') {
            self.until('}')
        } else {
            self.rest.next().into_iter().collect()
        };
        if POSIX.split(' ').any(|known| known == name) {
            return Ok(format!("[:{}:]", name.to_lowercase()));
        }
        if name == "InCombiningDiacriticalMarks" {
            return Ok(r"\x{300}-\x{36F}".to_owned());
        }
        const NAMED: &str = "Alphabetic Letter Latin Greek Cyrillic Arabic Hebrew Han";
        if let Some(name) = name.strip_prefix("Is").filter(|it| NAMED.split(' ').any(|n| n == *it))
        {
            return Ok(format!(r"\p{{{name}}}"));
        }
        let is_category =
            name.len() <= 2 && name.starts_with(|first: char| first.is_ascii_uppercase());
        if is_category {
            Ok(format!(r"\p{{{name}}}"))
        } else {
            Err(self.refuse(&format!("the class {name}")))
        }
    }

    fn single(&mut self, letter: char) -> Result<()> {
        let code: String = match letter {
            't' | 'n' | 'r' | 'f' | 'a' | 'b' | 'B' | 'A' | 'z' => {
                self.out.extend(['\\', letter]);
                return Ok(());
            }
            '1'..='9' | 'k' if !self.rest.peek().is_some_and(char::is_ascii_digit) => {
                self.backtracks = true;
                self.out.extend(['\\', letter]);
                if letter == 'k' {
                    let name = self.until('>');
                    self.out.extend([&name, ">"]);
                }
                return Ok(());
            }
            'Z' => {
                self.backtracks = true;
                self.out.push_str(EXACT_DOLLAR);
                return Ok(());
            }
            'Q' => {
                while let Some(quoted) = self.rest.next() {
                    if quoted == '\\' && self.next_is('E') {
                        break;
                    }
                    self.literal(quoted)?;
                }
                return Ok(());
            }
            'x' if self.next_is('{') => self.until('}'),
            'x' | 'u' => self.rest.by_ref().take(if letter == 'x' { 2 } else { 4 }).collect(),
            'e' => "1B".into(),
            _ if letter.is_ascii_alphanumeric() => {
                return Err(self.refuse(&format!("'\\{letter}'")));
            }
            _ => return self.literal(letter),
        };
        let letter = u32::from_str_radix(&code, 16).ok().and_then(char::from_u32);
        self.literal(letter.ok_or_else(|| self.refuse(&format!("the code {code}")))?)
    }
}
