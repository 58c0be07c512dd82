//! Partition columns, from folders named `column=value`.

use std::collections::{BTreeSet, HashMap};

use datafusion::arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use lakewarden_functions::{Settings, Type, Typed, common_type, same_name, try_cast};
use percent_encoding::percent_decode_str;

use super::listing::Found;
use super::tree::Node;
use crate::partitions::NULL_FOLDER;
use crate::{Error, Result};

pub struct PartitionColumn {
    pub name: String,
    pub ty: Type,
    /// One for each file.
    pub values: ArrayRef,
}

/// A folder's partition values, outermost first, and the address above the first of them.
fn pairs_of<'a>(folder: &'a str, base: &str) -> (Vec<(String, &'a str)>, &'a str) {
    let (mut pairs, mut above) = (Vec::new(), folder);
    while above.len() > base.len()
        && let Some((parent, name)) = above.rsplit_once('/')
    {
        match name.split_once('=') {
            Some((column, value)) => pairs.insert(0, (unescaped(column), value)),
            None if pairs.is_empty() => {}
            None => break,
        }
        above = parent;
    }
    (pairs, above)
}

fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The files that Spark reads, and their partition columns.
///
/// Without partitions it reads no subfolder, and with them no file outside one.
pub fn discover(
    found: &[Found],
    base_path: Option<&str>,
    stated: &[(String, Type)],
    settings: &Settings,
) -> Result<(Vec<Node>, Vec<PartitionColumn>)> {
    let (mut partitioned, mut bases) = (Vec::new(), BTreeSet::new());
    for Found { node, base, .. } in found {
        let folder = lakewarden_store::path::parent(&node.spot.address);
        if let Some(base) =
            base_path.filter(|it| !format!("{folder}/").starts_with(&format!("{it}/")))
        {
            return Err(Error::invalid(format!("{folder} is outside the basePath {base}")));
        }
        let (pairs, above) = pairs_of(folder, base_path.unwrap_or(base));
        bases.insert(if pairs.is_empty() { folder } else { above });
        partitioned.extend((!pairs.is_empty()).then_some((node, pairs)));
    }
    let Some((_, first)) = partitioned.first() else {
        let direct = found.iter().filter(|file| file.is_direct);
        return Ok((direct.map(|file| file.node.clone()).collect(), Vec::new()));
    };
    if bases.len() > 1 {
        let bases: Vec<_> = bases.into_iter().take(5).collect();
        return Err(Error::invalid(format!(
            "[CONFLICTING_DIRECTORY_STRUCTURES] the partitions have several roots ({}): read each \
             alone, or give the option basePath",
            bases.join(", ")
        )));
    }
    let has_same_columns = |pairs: &[(String, &str)]| {
        pairs.len() == first.len() && pairs.iter().zip(first).all(|(a, b)| same_name(&a.0, &b.0))
    };
    let is_odd = |pairs: &[(String, &str)]| {
        !has_same_columns(pairs) || pairs.iter().any(|it| it.0.is_empty() || it.1.is_empty())
    };
    if let Some((node, _)) = partitioned.iter().find(|(_, pairs)| is_odd(pairs)) {
        return Err(Error::invalid(format!(
            "[CONFLICTING_PARTITION_COLUMN_NAMES] {} lacks the partition values that other files have",
            node.spot.address
        )));
    }
    let column = |(index, (name, _)): (usize, &(String, &str))| {
        let texts: Vec<_> = partitioned.iter().map(|(_, pairs)| pairs[index].1).collect();
        let stated =
            stated.iter().find(|(other, _)| settings.name_key(other) == settings.name_key(name));
        let (name, ty) = stated.map_or((name, None), |(name, ty)| (name, Some(ty.clone())));
        typed_column(name, ty, &texts, settings)
    };
    let columns = first.iter().enumerate().map(column).collect::<Result<_>>()?;
    Ok((partitioned.iter().map(|(node, _)| Node::clone(node)).collect(), columns))
}

fn typed_column(
    name: &str,
    stated: Option<Type>,
    texts: &[&str],
    settings: &Settings,
) -> Result<PartitionColumn> {
    let distinct: BTreeSet<&str> = texts.iter().copied().filter(|it| *it != NULL_FOLDER).collect();
    let ty = match stated {
        Some(ty) => ty,
        None => distinct.iter().try_fold(Type::Null, |so_far, text| {
            guess(&unescaped(text), settings).map(|ty| common(so_far, ty))
        })?,
    };
    let mut values = HashMap::from([(NULL_FOLDER, ScalarValue::try_new_null(&ty.to_arrow())?)]);
    for text in distinct {
        let wrong = || Error::invalid(format!("the partition value {name}={text} is not {ty}"));
        values.insert(text, convert(&unescaped(text), &ty, settings)?.ok_or_else(wrong)?);
    }
    let values = ScalarValue::iter_to_array(texts.iter().map(|text| values[text].clone()))?;
    Ok(PartitionColumn { name: name.into(), ty, values })
}

pub fn convert(text: &str, ty: &Type, settings: &Settings) -> Result<Option<ScalarValue>> {
    Ok(try_cast(Typed::string(text), ty, settings)?.constant()?.filter(|value| !value.is_null()))
}

fn guess(text: &str, settings: &Settings) -> Result<Type> {
    let shape: String = text.chars().map(|it| if it.is_ascii_digit() { '0' } else { it }).collect();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let likely = match (text.parse::<i64>(), whole_digits(unsigned)) {
        (Ok(number), _) if i32::try_from(number).is_ok() => Type::Int,
        (Ok(_), _) => Type::Long,
        (_, Some(digits @ ..=38)) => Type::Decimal(digits.max(1) as u8, 0),
        _ => match shape.as_str() {
            "0000-00-00" => Type::Date,
            "0000-00-00 00:00:00" | "0000-00-00 00:00:00.0" => Type::Timestamp,
            _ if shape.contains('0') || matches!(unsigned, "NaN" | "Infinity") => Type::Double,
            _ => return Ok(Type::String),
        },
    };
    Ok(convert(text, &likely, settings)?.map_or(Type::String, |_| likely))
}

/// The digits of a number that is written without decimal places, such as `1.5e3`.
fn whole_digits(unsigned: &str) -> Option<usize> {
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let zeros = usize::from(exponent.parse::<u16>().ok()?).checked_sub(fraction.len())?;
    let digits = [whole, fraction].concat();
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| digits.trim_start_matches('0').len() + zeros)
}

/// Nothing is widened to a double that a double cannot hold.
fn common(a: Type, b: Type) -> Type {
    match (&a, &b) {
        (Type::Double, Type::Long | Type::Decimal(..))
        | (Type::Long | Type::Decimal(..), Type::Double) => Type::String,
        _ => common_type(&[a, b], &Settings::default()).unwrap_or(Type::String),
    }
}
