//! The patterns of `LIKE`.

use regex::Regex;

use crate::Result;
use crate::error::{invalid, unsupported};

pub(super) enum Wildcards {
    /// The text between one `%` and the next. A join may bring thousands of patterns, and these
    /// take far less time to prepare than a regular expression.
    Pieces(Vec<String>),
    /// For a pattern with `_`.
    Regex(Regex),
}

impl Wildcards {
    /// The pattern follows its escape character.
    pub fn new(escape_and_pattern: &str) -> Result<Self> {
        let mut letters = escape_and_pattern.chars();
        let (escape, pattern) = (letters.next(), letters.as_str());
        let mut tokens = Vec::new();
        while let Some(letter) = letters.next() {
            tokens.push(match letter {
                _ if Some(letter) == escape => {
                    let escaped =
                        letters.next().filter(|&next| next == letter || matches!(next, '_' | '%'));
                    Token::Letter(escaped.ok_or_else(|| {
                        invalid!(
                            "[INVALID_FORMAT] in '{pattern}', '{letter}' may escape only _, % or itself"
                        )
                    })?)
                }
                '_' => Token::One,
                '%' => Token::Any,
                _ => Token::Letter(letter),
            });
        }
        let pieces = tokens.split(|token| *token == Token::Any);
        if let Some(pieces) = pieces.map(|it| it.iter().map(Token::letter).collect()).collect() {
            return Ok(Self::Pieces(pieces));
        }
        let regex: String = tokens.iter().map(Token::as_regex).collect();
        let regex = Regex::new(&format!("(?s)^{regex}$"));
        regex.map(Self::Regex).map_err(|_| unsupported!("so long a LIKE pattern"))
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Regex(regex) => regex.is_match(text),
            Self::Pieces(pieces) => match pieces.as_slice() {
                [first, middle @ .., last] => {
                    // Comparing with an empty `String`, which has no memory, stalls some processors.
                    let rest = if first.is_empty() { Some(text) } else { text.strip_prefix(first) };
                    let rest = if last.is_empty() {
                        rest
                    } else {
                        rest.and_then(|it| it.strip_suffix(last))
                    };
                    rest.and_then(|rest| middle.iter().try_fold(rest, after)).is_some()
                }
                whole => whole == [text],
            },
        }
    }
}

fn after(text: &str, piece: impl AsRef<[u8]>) -> Option<&str> {
    Some(&text[memchr::memmem::find(text.as_bytes(), piece.as_ref())? + piece.as_ref().len()..])
}

#[derive(PartialEq)]
enum Token {
    Letter(char),
    One,
    Any,
}

impl Token {
    fn letter(&self) -> Option<char> {
        if let Self::Letter(letter) = self { Some(*letter) } else { None }
    }

    fn as_regex(&self) -> String {
        match self {
            Self::Letter(letter) => regex::escape(&letter.to_string()),
            Self::One => ".".into(),
            Self::Any => ".*".into(),
        }
    }
}
