//! Files on disk, in the fake tenant and in a trial. `tests/files` compares their formats with Spark.

use std::io::Write;
use std::path::PathBuf;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::DataFusionError;
use datafusion::prelude::DataFrame;
use futures::stream;
use lakewarden_functions::{Settings, Type};
use lakewarden_sql::SaveMode::{self, Append, ErrorIfExists, Overwrite};
use lakewarden_tables::{FileRead, FileWrite, Fs, Result, Rows, Written};
use lakewarden_testkit::files::{contents, put};
use lakewarden_testkit::table::{Spec, TestTable};

use crate::fabric::{ONELAKE, serve};
use crate::support::*;

impl World {
    fn file(&self, path: &str) -> PathBuf {
        self.root().join("Sales/Gold.Lakehouse/Files").join(path)
    }

    fn fs(&self) -> Fs {
        self.catalog.fs(&self.defaults)
    }

    fn listed(&self, path: &str) -> Vec<String> {
        self.fs().list(path).unwrap().into_iter().map(|it| it.name).collect()
    }

    fn open_files(&self, format: &str, path: &str) -> Result<DataFrame> {
        let read = FileRead::of_name(&[format.into(), path.into()]).unwrap();
        let table = self.catalog.open_files(&self.defaults, &read, &Settings::default())?;
        Ok(context().read_table(table.provider())?)
    }

    fn load(&self, format: &str, path: &str) -> Vec<String> {
        lines(self.open_files(format, path).unwrap())
    }

    /// The rows have the columns of [`people`].
    fn save(&self, format: &str, path: &str, mode: SaveMode, rows: Rows) -> Result<Written> {
        let write = FileWrite {
            format: format.into(),
            path: path.into(),
            options: Vec::new(),
            mode,
            columns: vec![("id".into(), Type::Long), ("name".into(), Type::String)],
            partition_by: Vec::new(),
            overwrites_dynamically: false,
        };
        let settings = Settings::default();
        RUNTIME.block_on(self.catalog.write_files(&self.defaults, write, settings, Some(rows)))
    }
}

fn person(id: i64) -> Rows {
    rows(&people(&[(id, "é, x")]))
}

/// Runs a scenario on disk, in the fake tenant, and as a trial of each, which must change nothing.
fn everywhere(prepare: impl Fn(&World), scenario: impl Fn(&World)) {
    for (is_remote, is_trial) in [(false, false), (true, false), (false, true), (true, true)] {
        println!("remote: {is_remote}, trial: {is_trial}");
        let (local, out) = (World::new(), tempfile::tempdir().unwrap());
        put(&local.file("in/a.csv"), b"1,a\n");
        prepare(&local);
        let (before, write_to) = (contents(local.root()), is_trial.then_some(out.path()));
        match is_remote {
            true => scenario(&serve(&local, &[], write_to).0),
            false => scenario(&local.with(|options| options.write_to = write_to.map(Into::into))),
        }
        assert!(!is_trial || contents(local.root()) == before);
    }
}

#[test]
fn each_format_reads_back_what_each_mode_leaves() {
    everywhere(
        |_| {},
        |world| {
            for format in ["csv", "json", "parquet"] {
                let path = format!("Files/a b/{format} 100%");
                world.save(format, &path, ErrorIfExists, person(1)).unwrap();
                world.save(format, &path, Append, person(2)).unwrap();
                assert_fails(world.save(format, &path, ErrorIfExists, person(3)), "ALREADY_EXISTS");
                assert_eq!(world.load(format, &path), ["1|é, x", "2|é, x"]);
                world.save(format, &path, Overwrite, person(4)).unwrap();
                assert_eq!(world.load(format, &format!("/lakehouse/default/{path}")), ["4|é, x"]);
            }
            world.save("csv", "Files/in", Overwrite, person(5)).unwrap();
            assert_eq!(world.load("csv", "Files/i*/*.csv"), ["5|é, x"]);
        },
    );
}

#[test]
fn an_interrupted_overwrite_is_not_read_until_it_is_made_again() {
    everywhere(
        |local| put(&local.file("in/_OVERWRITING"), b""),
        |world| {
            world.save("csv", "Files/in", Append, person(2)).unwrap();
            for path in ["Files/in", "Files/in/*.csv"] {
                assert_fails(world.open_files("csv", path), "was interrupted");
            }
            world.save("csv", "Files/in", Overwrite, person(3)).unwrap();
            assert_eq!(world.load("csv", "Files/in"), ["3|é, x"]);
        },
    );
}

#[test]
fn an_abfss_url_reaches_the_same_files() {
    let local = World::new();
    put(&local.file("in/a.csv"), b"1,a\n");
    let (world, _fabric) = serve(&local, &[], None);
    let files = format!("abfss://Sales@{ONELAKE}/Gold.Lakehouse/Files");
    assert_eq!(world.load("csv", &format!("{files}/in/a.csv")), ["1|a"]);
    world.save("json", &format!("{files}/out"), Append, person(1)).unwrap();
    assert_eq!(local.load("json", "Files/out"), ["1|é, x"]);
    let listed = world.fs().list(&format!("{files}/in")).unwrap();
    assert_eq!(world.load("csv", &listed[0].path), ["1|a"]);
}

#[test]
fn a_failed_overwrite_loses_nothing() {
    everywhere(
        |_| {},
        |world| {
            let batch = people(&[(1, "a")]);
            let failure = Err::<RecordBatch, _>(DataFusionError::Execution("on purpose".into()));
            let broken = rows_from(&batch, [stream::iter([Ok(batch.clone()), failure])]);
            assert_fails(world.save("csv", "Files/in", Overwrite, broken), "on purpose");
            assert_eq!(world.listed("Files/in"), ["a.csv"]);
        },
    );
}

#[test]
fn tables_and_roots_are_not_changed_as_files() {
    everywhere(
        |local| {
            TestTable::fragmented(local.path("t"), Spec::default(), 1);
            TestTable::fragmented(local.file("above/t"), Spec::default(), 1);
        },
        |world| {
            let (fs, rows) = (world.fs(), world.read("t"));
            assert_fails(world.save("csv", "Files", Overwrite, person(1)), "delete all it holds");
            assert_fails(world.save("csv", "Files/above", Overwrite, person(1)), "Delta table");
            assert_fails(world.save("parquet", "Tables/t", Append, person(1)), "Delta table");
            assert_fails(world.save("csv", "Files/../Tables", Append, person(1)), "`..`");
            assert_fails(fs.remove("Tables/t/_delta_log", true), "Delta table");
            assert_fails(fs.write("Tables/t/x", "x".into(), true), "Delta table");
            assert_fails(fs.remove("Tables", true), "root");
            assert_eq!(world.read("t"), rows);

            assert!(fs.remove("Tables/t", true).unwrap());
            assert!(world.open_at("t", None).is_err_and(|error| error.is_not_found()));
        },
    );
}

#[cfg(unix)]
#[test]
fn a_shortcut_is_read_and_never_changed() {
    everywhere(
        |local| {
            let theirs = local.root().join("HR/People.Lakehouse/Files/staff");
            put(&theirs.join("b.csv"), b"2,b\n");
            std::os::unix::fs::symlink(theirs, local.file("in/link")).unwrap();
        },
        |world| {
            let fs = world.fs();
            assert!(world.save("csv", "Files/in", Overwrite, person(1)).is_err());
            assert!(world.save("csv", "Files/in/link", Append, person(1)).is_err());
            assert!(fs.remove("Files/in", true).is_err());
            assert!(fs.remove("Files/in/link", true).is_err());
            assert!(fs.remove("Files/in/link/b.csv", false).is_err());
            assert!(fs.rename("Files/in/link/b.csv", "Files/b.csv", false).is_err());
            assert!(fs.write("Files/in/link/b.csv", "x".into(), true).is_err());
            assert_eq!(world.listed("Files"), ["in"]);
            assert_eq!(world.load("csv", "Files/in/*"), ["1|a", "2|b"]);
        },
    );
}

#[test]
fn a_file_that_arrives_during_a_move_is_not_lost() {
    let world = World::new();
    (0..100).for_each(|number| put(&world.file(&format!("in/old-{number}")), b"x"));
    let arrived = std::thread::scope(|scope| {
        let moving = scope.spawn(|| world.fs().rename("Files/in", "Files/done", false));
        let names = (0..).map(|number| format!("new-{number}"));
        let names = names.take_while(|_| !moving.is_finished()).take(400);
        let arrives = |name: &String| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            std::fs::write(world.file("in").join(name), "").is_ok()
        };
        let arrived: Vec<_> = names.filter(arrives).collect();
        moving.join().unwrap().unwrap();
        arrived
    });
    assert!(!world.file("in/old-0").exists() && world.file("done/old-0").exists());
    for name in arrived {
        assert!(["in", "done"].iter().any(|it| world.file(it).join(&name).exists()), "{name}");
    }
}

#[test]
fn files_are_copied_moved_and_removed() {
    everywhere(
        |_| {},
        |world| {
            let fs = world.fs();
            fs.append("Files/in/a.csv", "2,b\n".into(), false).unwrap();
            assert_fails(fs.append("Files/none", "x".into(), false), "does not exist");
            assert_fails(fs.write("Files/in/a.csv", "x".into(), false), "already exists");
            fs.make_folder("Files/in/empty").unwrap();
            assert_fails(fs.copy("Files/in", "Files/copy", false), "needs recurse");
            assert_fails(fs.copy("Files/in", "Files/in/empty", true), "into itself");
            fs.copy("Files/in", "Files/copy", true).unwrap();
            assert_eq!(world.listed("Files/copy"), ["a.csv", "empty"]);

            assert_fails(fs.rename("Files/in/a.csv", "Files/copy", false), "already exists");
            assert_fails(fs.rename("Files/in/a.csv", "Files/in", true), "into itself");
            fs.write("Files/copy/a.csv", "old".into(), true).unwrap();
            fs.rename("Files/in/a.csv", "Files/copy", true).unwrap();
            fs.rename("Files/copy", "Files/done/2024", false).unwrap();
            assert_eq!(fs.read("Files/done/2024/a.csv", Some(7)).unwrap(), "1,a\n2,b");
            assert_eq!(world.listed("Files/in"), ["empty"]);

            fs.make_folder("Files/done/2024/2024").unwrap();
            assert_fails(fs.rename("Files/done/2024/2024", "Files/done", true), "which holds it");

            assert_fails(fs.remove("Files/done", false), "needs recurse");
            assert!(fs.remove("Files/done", true).unwrap());
            assert!(!fs.remove("Files/done", true).unwrap());
            assert_eq!(world.listed("Files"), ["in"]);
        },
    );
}

#[test]
fn a_large_file_is_cut_without_losing_or_repeating_a_line() {
    const BLOCK: usize = 1 << 20;
    // Lines end just before, across and just after a block's edge, and one spans a whole block.
    let lengths = [BLOCK - 2, BLOCK - 1, BLOCK - 1, 5, 2 * BLOCK, 0, 3];
    let written: Vec<_> =
        lengths.iter().zip('a'..).map(|(n, it)| it.to_string().repeat(*n)).collect();
    let (text, world) = (written.join("\r\n"), World::new());
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    packed.write_all(text.as_bytes()).unwrap();
    put(&world.file("a.txt"), text.as_bytes());
    put(&world.file("a.txt.gz"), packed.finish().unwrap());
    let (remote, _fabric) = serve(&world, &[], None);
    let mut expected = written;
    expected.sort();
    for (world, path) in
        [(&world, "Files/a.txt"), (&world, "Files/a.txt.gz"), (&remote, "Files/a.txt")]
    {
        assert!(world.load("text", path) == expected, "{path}");
    }
}

#[test]
fn inference_sees_the_last_row_and_a_changed_file() {
    let world = World::new();
    let columns = || {
        let frame = world.open_files("json", "Files/a.json").unwrap();
        frame.schema().fields().iter().map(|it| it.data_type().to_string()).collect::<Vec<_>>()
    };
    let many = format!("{{\"a\": 1{}}}\n", " ".repeat(1000)).repeat(3000);
    put(&world.file("a.json"), many.as_bytes());
    assert_eq!(columns(), ["Int64"]);
    put(&world.file("a.json"), (many + r#"{"a": 1.5, "b": true}"#).as_bytes());
    assert_eq!(columns(), ["Float64", "Boolean"]);
}

#[test]
fn json_may_be_wide_but_not_endlessly_deep() {
    let world = World::new();
    let wide: String = (0..3000).map(|key| format!("{{\"{key}\": 1}}\n")).collect();
    put(&world.file("wide.json"), wide);
    assert_eq!(world.open_files("json", "Files/wide.json").unwrap().schema().fields().len(), 3000);
    put(&world.file("deep.json"), format!("{}1{}", r#"{"a":"#.repeat(990), "}".repeat(990)));
    assert_fails(world.open_files("json", "Files/deep.json"), "over 100 levels deep");
}
