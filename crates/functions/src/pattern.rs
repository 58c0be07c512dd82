//! A regular expression or format that is compiled from an argument.
//!
//! Each thread has its own copy. Threads that share a regular expression queue for its scratch
//! space, which can take longer than the search.

use std::cell::RefCell;

use foldhash::HashMap;
use thread_local::ThreadLocal;

use crate::Result;
use crate::value::Value;

/// For each thread.
const REMEMBERED: usize = 1024;

pub(crate) struct Pattern<P: Send> {
    compile: fn(&str) -> Result<P>,
    compiled: Compiled<P>,
}

enum Compiled<P: Send> {
    Fixed(String, ThreadLocal<P>),
    Varying(ThreadLocal<RefCell<HashMap<String, P>>>),
}

impl<P: Send> Pattern<P> {
    pub fn fixed(text: &str, compile: fn(&str) -> Result<P>) -> Result<Self> {
        let copies = ThreadLocal::new();
        copies.get_or_try(|| compile(text))?;
        Ok(Self { compile, compiled: Compiled::Fixed(text.to_owned(), copies) })
    }

    pub fn varying(compile: fn(&str) -> Result<P>) -> Self {
        Self { compile, compiled: Compiled::Varying(ThreadLocal::new()) }
    }

    pub fn with<R>(&self, text: &Value, apply: impl FnOnce(&P) -> Result<R>) -> Result<R> {
        let mut known = match &self.compiled {
            Compiled::Fixed(text, copies) => {
                return apply(copies.get_or_try(|| (self.compile)(text))?);
            }
            Compiled::Varying(known) => known.get_or_default().borrow_mut(),
        };
        if let Some(pattern) = known.get(text.str()) {
            return apply(pattern);
        }
        if known.len() == REMEMBERED {
            known.clear();
        }
        apply(known.entry(text.str().to_owned()).or_insert((self.compile)(text.str())?))
    }
}
