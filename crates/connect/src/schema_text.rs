//! Schemas as `printSchema` and `toDDL` write them.

use lakewarden_engine::Column;
use lakewarden_functions::Type;
use lakewarden_sql::{DataType, Field, quote_if_needed};

/// `levels` limits how deep the tree goes.
pub fn tree(columns: &[Column], levels: usize) -> String {
    let mut tree = Tree { text: "root\n".into(), levels };
    for Column { name, data_type, nullable, .. } in columns {
        tree.node(0, name, data_type, &format!(" (nullable = {nullable})"));
    }
    tree.text
}

struct Tree {
    text: String,
    levels: usize,
}

impl Tree {
    fn node(&mut self, depth: usize, name: &str, ty: &Type, note: &str) {
        if depth >= self.levels {
            return;
        }
        let (indent, name) = ("    |".repeat(depth), crate::show::visible(name));
        self.text += &format!(" |{indent}-- {name}: {}{note}\n", type_name(ty));
        match ty {
            Type::Array(element) => {
                self.node(depth + 1, "element", element, " (containsNull = true)")
            }
            Type::Map(key, value) => {
                self.node(depth + 1, "key", key, "");
                self.node(depth + 1, "value", value, " (valueContainsNull = true)");
            }
            Type::Struct(fields) => {
                for (name, ty) in fields {
                    self.node(depth + 1, name, ty, " (nullable = true)");
                }
            }
            _ => {}
        }
    }
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Byte => "byte".into(),
        Type::Short => "short".into(),
        Type::Int => "integer".into(),
        Type::Long => "long".into(),
        Type::Array(_) => "array".into(),
        Type::Map(..) => "map".into(),
        Type::Struct(_) => "struct".into(),
        other => other.to_string(),
    }
}

/// A struct is a list of columns.
pub fn ddl(ty: &DataType) -> String {
    match ty {
        DataType::Struct(fields) => listed(fields, " ", ","),
        other => type_ddl(other),
    }
}

fn type_ddl(ty: &DataType) -> String {
    match ty {
        DataType::Array(element) => format!("ARRAY<{}>", type_ddl(element)),
        DataType::Map(key, value) => format!("MAP<{}, {}>", type_ddl(key), type_ddl(value)),
        DataType::Struct(fields) => format!("STRUCT<{}>", listed(fields, ": ", ", ")),
        DataType::Char(length) => format!("CHAR({length})"),
        DataType::Varchar(length) => format!("VARCHAR({length})"),
        other => Type::from(other).sql(),
    }
}

fn listed(fields: &[Field], after_name: &str, between: &str) -> String {
    let written = fields.iter().map(|Field { name, data_type, nullable, comment }| {
        let (name, ty) = (quote_if_needed(name), type_ddl(data_type));
        let comment =
            comment.as_ref().map(|text| format!(" COMMENT '{}'", text.replace('\'', "\\'")));
        let required = if *nullable { "" } else { " NOT NULL" };
        format!("{name}{after_name}{ty}{required}{}", comment.unwrap_or_default())
    });
    written.collect::<Vec<_>>().join(between)
}
