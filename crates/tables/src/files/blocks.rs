//! Text files, cut into blocks of whole records.

use std::io::{self, Read};
use std::iter;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lakewarden_functions::Result as FunctionResult;
use lakewarden_functions::formats::{Block, Framing, Input};
use lakewarden_store::parallel::CORES;
use memchr::{memchr, memmem};

use super::charset::Charset;
use super::compression::Compression;
use super::tree::{Node, threads_for};
use crate::{Error, Result};

/// Small enough to stay in a core's cache while it is decoded.
const BLOCK_BYTES: u64 = 1 << 20;
const REMOTE_BLOCK_BYTES: u64 = 4 << 20;
/// Read past a piece's end in the hope of finding its last line's.
const OVERREAD_BYTES: u64 = 16 << 10;
/// The cost of opening a file, as a number of bytes.
const OPENING: u64 = 8 << 10;

pub type Blocks = Box<dyn Iterator<Item = Result<Block>> + Send>;

/// The lines of one file that start within a range of its bytes.
#[derive(Clone)]
pub struct Piece {
    pub file: usize,
    range: Range<u64>,
}

pub struct TextFiles {
    pub files: Vec<Node>,
    framing: Framing,
    charset: Charset,
    /// The most that one record, or a file that cannot be cut, may take.
    most_bytes: u64,
    has_warned: Arc<AtomicBool>,
}

impl TextFiles {
    pub fn new(files: Vec<Node>, framing: Framing, memory_limit: u64) -> Result<Self> {
        let charset = Charset::named(framing.encoding.as_deref())?;
        if !charset.has_single_byte_lines() && !framing.is_whole_file {
            return Err(Error::Unsupported("reading UTF-16 without the option multiLine".into()));
        }
        files.iter().try_for_each(|file| Compression::of(file.spot.name()).map(drop))?;
        let most_bytes = (memory_limit / 8).max(64 << 20);
        Ok(Self { files, framing, charset, most_bytes, has_warned: Arc::default() })
    }

    pub fn is_remote(&self) -> bool {
        self.files.iter().any(|file| file.store.is_remote())
    }

    fn can_cut(&self, file: &Node) -> bool {
        !self.framing.is_whole_file
            && self.framing.line_end.as_ref().is_none_or(|ending| ending == "\n")
            && matches!(Compression::of(file.spot.name()), Ok(Compression::None))
    }

    /// Deals the chosen files into at most `runs` runs of about equal work, in order.
    pub fn runs(&self, chosen: impl Iterator<Item = usize>, runs: usize) -> Vec<Vec<Piece>> {
        let mut pieces = Vec::new();
        for file in chosen {
            let (node, size) = (&self.files[file], self.files[file].entry.size);
            let step = match (self.can_cut(node), node.store.is_remote()) {
                (false, _) => size.max(1),
                (true, true) => REMOTE_BLOCK_BYTES,
                (true, false) => BLOCK_BYTES,
            };
            let piece = |start: u64| Piece { file, range: start..size.min(start + step) };
            pieces.extend((0..size.div_ceil(step)).map(|index| piece(index * step)));
        }
        let opening = if self.is_remote() { BLOCK_BYTES / 8 } else { OPENING };
        let work = |piece: &Piece| piece.range.end - piece.range.start + opening;
        let share = pieces.iter().map(work).sum::<u64>().div_ceil(runs as u64).max(BLOCK_BYTES);
        let (mut dealt, mut done) = (vec![Vec::new(); runs], 0);
        for piece in pieces {
            let middle = done + work(&piece) / 2;
            done += work(&piece);
            dealt[((middle / share) as usize).min(runs - 1)].push(piece);
        }
        dealt.retain(|run| !run.is_empty());
        dealt
    }

    /// Makes every request now, and leaves any decompressing to the iterator.
    pub fn fetch(&self, piece: &Piece) -> Result<Blocks> {
        let file = &self.files[piece.file];
        let transcriber = Transcriber {
            charset: self.charset,
            framing: self.framing.clone(),
            address: file.spot.address.clone(),
            has_warned: self.has_warned.clone(),
        };
        if self.can_cut(file) {
            let lines = self.lines_in(file, &piece.range)?;
            return Ok(Box::new(iter::once(transcriber.block(lines, piece.range.start == 0))));
        }
        ensure_fits(file.entry.size, self.most_bytes)?;
        let stored = file.read(0..file.entry.size)?;
        let mut stream = Stream {
            source: Compression::of(file.spot.name())?.unpack(stored).map_err(damaged)?,
            ending: (!self.framing.is_whole_file)
                .then(|| self.framing.line_end.clone().unwrap_or("\n".into())),
            carried: Vec::new(),
            most_bytes: self.most_bytes,
        };
        let blocks = iter::from_fn(move || stream.next().transpose()).enumerate();
        Ok(Box::new(blocks.map(move |(index, bytes)| transcriber.block(bytes?, index == 0))))
    }

    fn lines_in(&self, file: &Node, range: &Range<u64>) -> Result<Vec<u8>> {
        let (from, size) = (range.start.saturating_sub(1), file.entry.size);
        let mut bytes = Vec::from(file.read(from..size.min(range.end + OVERREAD_BYTES))?);
        let mut searched = (range.end - 1 - from) as usize;
        let first = match range.start {
            0 => Some(0),
            _ => memchr(b'\n', &bytes[..searched]).map(|at| at + 1),
        };
        let Some(first) = first else { return Ok(Vec::new()) };
        let end = loop {
            let read = from + bytes.len() as u64;
            match memchr(b'\n', &bytes[searched..]) {
                Some(at) => break searched + at + 1,
                None if read == size => break bytes.len(),
                None => ensure_fits(bytes.len() as u64, self.most_bytes)?,
            }
            searched = bytes.len();
            bytes.extend_from_slice(&file.read(read..size.min(read + REMOTE_BLOCK_BYTES))?);
        };
        bytes.truncate(end);
        bytes.drain(..first);
        Ok(bytes)
    }

    /// Names the file in an error.
    pub fn blame(&self, piece: &Piece, error: impl Into<Error>) -> Error {
        error.into().about(&self.files[piece.file].spot.address)
    }

    fn each_block<T>(
        &self,
        run: &[Piece],
        mut visit: impl FnMut(&Block) -> FunctionResult<Option<T>>,
    ) -> FunctionResult<Option<T>> {
        for piece in run {
            let mut search = || -> Result<_> {
                let mut answers = self.fetch(piece)?.map(|block| Ok(visit(&block?)?));
                answers.find_map(Result::transpose).transpose()
            };
            let blame = |error| datafusion::error::DataFusionError::from(self.blame(piece, error));
            if let Some(answer) = search().map_err(blame)? {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }
}

impl Input for TextFiles {
    fn find<T>(
        &self,
        test: impl Fn(&Block) -> FunctionResult<Option<T>>,
    ) -> FunctionResult<Option<T>> {
        let mut order: Vec<_> = (0..self.files.len()).collect();
        // Whole files come as storage lists them.
        if self.framing.is_whole_file {
            order.sort_by_key(|file| &self.files[*file].spot.address);
        }
        self.each_block(&self.runs(order.into_iter(), 1).concat(), test)
    }

    fn fold<T: Clone + Send + Sync>(
        &self,
        start: T,
        visit: impl Fn(&mut T, &Block) -> FunctionResult<()> + Sync,
    ) -> FunctionResult<Vec<T>> {
        let threads = self.files.first().map_or(1, |file| threads_for(&file.spot)).max(*CORES);
        let fold = |run: Vec<Piece>| {
            let mut state = start.clone();
            self.each_block(&run, |block| visit(&mut state, block).map(|()| None::<()>))?;
            Ok(state)
        };
        let runs = self.runs(0..self.files.len(), threads);
        lakewarden_store::parallel::map(runs, threads, fold).into_iter().collect()
    }
}

/// Turns the bytes of one file into text.
struct Transcriber {
    charset: Charset,
    framing: Framing,
    address: String,
    has_warned: Arc<AtomicBool>,
}

impl Transcriber {
    fn block(&self, mut bytes: Vec<u8>, starts_file: bool) -> Result<Block> {
        const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
        if starts_file && !self.framing.keeps_byte_order_mark && bytes.starts_with(BYTE_ORDER_MARK)
        {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        let (text, is_sound) = self.charset.decode(bytes);
        if !is_sound && self.framing.needs_utf8 {
            let what = "JSON that is not UTF-8, without the option encoding,";
            return Err(Error::Unsupported(what.into()));
        }
        if !is_sound && !self.has_warned.swap(true, Ordering::Relaxed) {
            tracing::warn!(
                "{} is not UTF-8, so as in Spark some of it is read as \u{fffd}: see the option encoding",
                self.address
            );
        }
        Ok(Block::new(text, starts_file))
    }
}

fn damaged(error: io::Error) -> Error {
    Error::invalid(format!("it is damaged: {error}"))
}

fn ensure_fits(bytes: u64, most: u64) -> Result<()> {
    if bytes <= most {
        return Ok(());
    }
    Err(Error::Unsupported(format!(
        "a line, or a compressed or multi-line file, of over {} MiB (an eighth of --memory-limit)",
        most >> 20
    )))
}

/// A file that can only be read from its start.
struct Stream {
    source: Box<dyn Read + Send>,
    /// What a block may end with. Without it, the file is one block.
    ending: Option<String>,
    carried: Vec<u8>,
    most_bytes: u64,
}

impl Stream {
    fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let mut bytes = std::mem::take(&mut self.carried);
        loop {
            let before = bytes.len();
            let read = self.source.by_ref().take(BLOCK_BYTES).read_to_end(&mut bytes);
            if read.map_err(damaged)? == 0 {
                return Ok(Some(bytes).filter(|bytes| !bytes.is_empty()));
            }
            if let Some(ending) = &self.ending
                && let Some(at) = memmem::rfind(&bytes[before..], ending.as_bytes())
            {
                self.carried = bytes.split_off(before + at + ending.len());
                return Ok(Some(bytes));
            }
            ensure_fits(bytes.len() as u64, self.most_bytes)?;
        }
    }
}
