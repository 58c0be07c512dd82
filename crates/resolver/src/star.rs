//! `*`, `t.*`, `struct.*` and their `EXCEPT` lists.

use lakewarden_functions::{Typed, fields};
use lakewarden_sql::{self as sql, Star};

use crate::Result;
use crate::error::{refuse, reject};
use crate::expression::Scope;
use crate::names::{self, Attribute, shown, unresolved};
use crate::query::Resolver;

impl Resolver<'_> {
    /// The columns that `*`, `df["*"]` or a regular expression stands for.
    pub fn star(&mut self, star: &sql::Expr, scope: Scope<'_>) -> Result<Vec<Attribute>> {
        match star {
            sql::Expr::Star(star) => self.written_star(star, scope),
            sql::Expr::FrameStar(frame) => self.frame_star(*frame, scope),
            sql::Expr::ColumnsLike(pattern) => self.columns_like(pattern, scope),
            _ => reject!("expected * in {}", scope.place),
        }
    }

    fn written_star(&mut self, star: &Star, scope: Scope<'_>) -> Result<Vec<Attribute>> {
        let attributes = self.star_attributes(&star.target, scope)?;
        let mut removed: Vec<(&Attribute, &[String])> = Vec::new();
        for parts in &star.except {
            let Some((attribute, used)) = names::find(&attributes, parts, self.same)? else {
                return unresolved(parts, attributes.iter());
            };
            removed.push((attribute, &parts[used..]));
        }
        let mut kept = Vec::new();
        for attribute in &attributes {
            let own = removed.iter().filter(|(owner, _)| std::ptr::eq(*owner, attribute));
            let paths: Vec<&[String]> = own.map(|(_, path)| *path).collect();
            if let Some(value) = self.without(attribute.value(), &paths)? {
                kept.push(self.hold(&value).continuing(attribute));
            }
        }
        Ok(kept)
    }

    fn star_attributes(&mut self, target: &[String], scope: Scope<'_>) -> Result<Vec<Attribute>> {
        if target.is_empty() {
            return Ok(scope.input.visible.clone());
        }
        let in_table = scope.input.all().filter(|attribute| attribute.is_in(target, self.same));
        let in_table: Vec<Attribute> = in_table.cloned().collect();
        if !in_table.is_empty() {
            return Ok(in_table);
        }
        let name = shown(target);
        if scope.input.find(target, self.same)?.is_none() {
            let mut outer = self.enclosing.iter().flat_map(|it| it.names.all());
            if outer.any(|attribute| attribute.is_in(target, self.same)) {
                refuse!("{name}.* of an outer query");
            }
            reject!("[CANNOT_RESOLVE_STAR_EXPAND] {name}.* names no table or struct");
        }
        let value = self.column(target, None, scope)?;
        Ok(fields(&value)?.iter().map(|field| self.hold(field)).collect())
    }

    /// Every column that the DataFrame had, in its own order. Of two copies, Spark means the left.
    fn frame_star(&self, frame: i64, scope: Scope<'_>) -> Result<Vec<Attribute>> {
        let all = scope.input.visible.iter().chain(&scope.input.hidden);
        let mut remaining: Vec<&Attribute> = all.filter(|a| a.is_from(frame)).collect();
        let mut attributes = Vec::new();
        for name in self.frames.require(frame, "*")? {
            let Some(position) = remaining.iter().position(|a| (self.same)(&a.name, name)) else {
                reject!(
                    "[CANNOT_RESOLVE_DATAFRAME_COLUMN] * needs the DataFrame's column {name}, \
                     which has since been dropped or replaced"
                );
            };
            attributes.push(remaining.remove(position).clone());
        }

        Ok(attributes)
    }

    fn columns_like(&self, pattern: &str, scope: Scope<'_>) -> Result<Vec<Attribute>> {
        let flags = if (self.same)("a", "A") { "(?i)" } else { "" };
        let pattern = Typed::string(&format!("{flags}^(?:{pattern})$"));
        let mut attributes = Vec::new();
        for attribute in &scope.input.visible {
            let test =
                self.function("rlike", vec![Typed::string(&attribute.name), pattern.clone()]);
            if test?.constant()? == Some(true.into()) {
                attributes.push(attribute.clone());
            }
        }
        Ok(attributes)
    }

    /// The value less the fields at these paths, or nothing if a path is the value itself.
    fn without(&self, value: Typed, paths: &[&[String]]) -> Result<Option<Typed>> {
        match paths {
            [] => return Ok(Some(value)),
            _ if paths.iter().all(|path| path.is_empty()) => return Ok(None),
            _ if paths.iter().any(|path| path.is_empty()) => {
                reject!("the EXCEPT list names both {} and a field of it", value.name)
            }
            _ => {}
        }
        let fields = fields(&value)?;
        let exists =
            |path: &[String]| fields.iter().any(|field| (self.same)(&field.name, &path[0]));
        if let Some(path) = paths.iter().find(|path| !exists(path)) {
            reject!("[FIELD_NOT_FOUND] {} has no field {}", value.name, path[0]);
        }
        let mut kept = Vec::new();
        for field in fields {
            let own = paths.iter().filter(|path| (self.same)(&field.name, &path[0]));
            let own: Vec<&[String]> = own.map(|path| &path[1..]).collect();
            kept.extend(self.without(field, &own)?);
        }
        Ok(Some(self.struct_of(kept)?.named(value.name)))
    }
}
