//! The Python that runs in Fabric. Whatever came from a user enters it only through [`literal`].

use lakewarden_estate::ProgramKind;
use serde_json::Value;

use crate::Package;

pub const NOTICE: &str = "Made by `lakewarden deploy`, which replaces it at the next deployment.";

/// Imports are local and names start with `_`, so that no parameter's name can clash.
const LOADER: &str = r#"def _load(wheel, sha256):
    import hashlib, pathlib, sys, tempfile, zipfile
    import notebookutils

HOME
    copy = pathlib.Path(tempfile.mkdtemp(prefix="lakewarden-"), wheel)
    notebookutils.fs.cp(f"{home}/{wheel}", f"file:{copy}")
    if hashlib.sha256(copy.read_bytes()).hexdigest() != sha256:
        raise RuntimeError(f"{home}/{wheel} is not the wheel that was deployed: deploy again")
    zipfile.ZipFile(copy).extractall(copy.parent)
    sys.path.insert(0, f"{copy.parent}")
    from lakewarden import deployed

    return deployed.Home(home)
"#;

const DEFAULT_LAKEHOUSE: &str = r#"    context = notebookutils.runtime.context
    if not context.get("defaultLakehouseId"):
        raise RuntimeError("Add the lakehouse that holds the wheel, and make it the default")
    lakehouse = context["defaultLakehouseId"]
    workspace = context["defaultLakehouseWorkspaceId"]
    home = f"abfss://{workspace}@onelake.dfs.fabric.microsoft.com/{lakehouse}/""#;

pub struct Code<'a> {
    pub package: &'a Package,
    /// The deployment's folder. Without one, it lies in the default lakehouse.
    pub url: Option<String>,
}

impl Code<'_> {
    pub fn parameters_cell(&self) -> String {
        let parameters = self.package.parameters(ProgramKind::Notebook);
        parameters.iter().map(|(name, value)| format!("{name} = {}\n", literal(value))).collect()
    }

    pub fn main_cell(&self) -> String {
        let names = self.package.parameter_names(ProgramKind::Notebook);
        let parameters = dictionary(names.iter().map(|name| (name, name.clone())));
        let check = "_home.check_spelling(_parameters, globals())";
        format!("{}{check}\n_summary = {}", self.prelude(&parameters), self.call("_parameters"))
    }

    /// A cell of its own, since leaving a notebook hides the output of the cell that does it.
    pub fn exit_cell(&self) -> String {
        "import notebookutils as _utilities\n\n_utilities.notebook.exit(_summary)\n".into()
    }

    pub fn main_py(&self) -> String {
        let defaults = self.package.parameters(ProgramKind::SparkJobDefinition);
        let parameters = dictionary(defaults.iter().map(|(name, value)| (name, literal(value))));
        let call = self.call("_parameters, as_job=True");
        format!("# {NOTICE}\n{}{call}", self.prelude(&parameters))
    }

    fn prelude(&self, parameters: &str) -> String {
        let home = match &self.url {
            Some(url) => format!("    home = {}", text(url)),
            None => format!("{DEFAULT_LAKEHOUSE} + {}", text(&self.package.name.folder())),
        };
        let wheel = &self.package.wheel;
        format!(
            "{}\n\n_parameters = {parameters}\n_home = _load(\n    {},\n    {},\n)\n",
            LOADER.replace("HOME", &home),
            text(&wheel.name),
            text(&wheel.sha256()),
        )
    }

    fn call(&self, first: &str) -> String {
        let (function, settings) = self.package.call();
        let settings = settings.iter().map(|(name, value)| format!(", {name}={}", literal(value)));
        format!("_home.{function}({first}{})\n", settings.collect::<String>())
    }
}

fn dictionary<'a>(entries: impl Iterator<Item = (&'a String, String)>) -> String {
    let lines = entries.map(|(name, value)| format!("    {}: {value},\n", text(name)));
    format!("{{\n{}}}", lines.collect::<String>())
}

fn literal(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(number) => number.to_string(),
        Value::String(string) => text(string),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => dictionary(fields.iter().map(|(key, it)| (key, literal(it)))),
    }
}

/// One line of ASCII, which no editor, encoding or cell marker can read differently.
fn text(string: &str) -> String {
    let escaped = string.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        ' '..='~' => character.into(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(character)),
        _ => format!("\\U{:08x}", u32::from(character)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
