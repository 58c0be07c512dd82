//! Decides, before anything is written, whether a chunk starts with a dictionary.

use parquet::basic::Type as Physical;

use super::dictionary::Dictionary;
use super::reader::Reader;
use super::{Part, is_large, size_of_all};
use crate::Result;
use crate::schema::Column;
use crate::values::Values;

/// The dictionary size worth building when the alternative is to copy pages.
pub const LIMIT_AGAINST_COPYING: usize = 1 << 20;
/// The same when the alternative is to compress every value again.
const LIMIT_AGAINST_REWRITING: usize = 4 << 20;
/// Up to this many values, unless they are long, trying a dictionary costs no more than sampling.
pub const SMALL_CHUNK: usize = 2 * MIN_SAMPLE;
const SAMPLE_VALUES: usize = 1 << 15;
pub const SAMPLE_BYTES: usize = 1 << 20;
/// The fewest values from which repetition is judged.
pub const MIN_SAMPLE: usize = 1 << 12;

/// The size at which the dictionary counts as full, or `None` if one would not pay.
pub fn dictionary_limit(column: &Column, parts: &[Part<'_>]) -> Result<Option<usize>> {
    if column.leaf.physical == Physical::BOOLEAN {
        return Ok(None);
    }
    let (mut total, mut copyable, mut distinct_at_most) = (0, 0, 0);
    for pages in parts.iter().filter_map(Part::own_chunk).map(|stored| &stored.pages) {
        distinct_at_most += pages.dictionary.as_ref().map_or(0, |page| page.header.count);
        for page in &pages.data {
            total += page.header.count;
            if !page.header.uses_dictionary() {
                distinct_at_most += page.header.count;
                copyable += if is_large(page) { page.header.count } else { 0 };
            }
        }
    }
    let limit = if copyable * 2 > total { LIMIT_AGAINST_COPYING } else { LIMIT_AGAINST_REWRITING };
    let promising = total <= SMALL_CHUNK && size_of_all(parts) <= LIMIT_AGAINST_REWRITING as u64
        || distinct_at_most * 2 <= total
        || sample_repeats(column, parts, total, limit)?;
    Ok(promising.then_some(limit))
}

/// Samples the first page of inputs from all over the row group, because values that are unique
/// within each file often repeat between files.
fn sample_repeats(column: &Column, parts: &[Part<'_>], total: usize, limit: usize) -> Result<bool> {
    let mut reader = Reader::new(column);
    let mut seen = Dictionary::new(column.leaf.width());
    let mut expanded = Values::new(column.leaf.width());
    let (mut sampled, mut indices) = (0, Vec::new());
    let enough = (total / 16).clamp(MIN_SAMPLE, SAMPLE_VALUES);
    for part in scattered(parts.len()).map(|position| &parts[position]) {
        let Some(stored) = part.own_chunk() else { continue };
        let Some(page) = stored.pages.data.first() else { continue };
        reader.start(part);
        let decoded = part.piece.blame(column, reader.read(part, stored, page))?;
        let mut count = decoded.batch.value_count().min(enough.div_ceil(2));
        let mut values = &decoded.batch.values;
        if decoded.batch.indexed {
            expanded.clear();
            // Long values are sampled in smaller numbers.
            count = count.min(SAMPLE_BYTES.div_ceil(decoded.dictionary.longest().max(1)));
            expanded.extend_from_indices(decoded.dictionary, &decoded.batch.indices[..count]);
            values = &expanded;
        }
        indices.clear();
        seen.intern_range(values, 0..count, &mut indices);
        let is_first = sampled == 0;
        sampled += count;
        if sampled >= MIN_SAMPLE && will_fit(&seen, sampled, total, limit) {
            return Ok(true);
        }
        if !is_first && (sampled >= enough || seen.bytes() >= SAMPLE_BYTES) {
            break;
        }
    }
    Ok(will_fit(&seen, sampled, total, limit))
}

/// A sample of n values drawn from k kinds repeats itself about n² / 2k times.
pub fn will_fit(seen: &Dictionary, sampled: usize, total: usize, limit: usize) -> bool {
    let repeats = sampled - seen.len();
    if repeats * 2 >= sampled {
        return true;
    }
    let kinds = (sampled as f64).powi(2) / (2 * repeats) as f64;
    let entry_bytes = seen.bytes() as f64 / seen.len() as f64;
    kinds * 2.0 <= total as f64 && kinds * entry_bytes <= limit as f64
}

/// Every number below `count`, with neighbours far apart.
fn scattered(count: usize) -> impl Iterator<Item = usize> {
    let slots = count.next_power_of_two();
    let stride = (slots as f64 * 0.618) as usize | 1;
    (0..slots).map(move |step| step * stride % slots).filter(move |&position| position < count)
}
