//! The memory limit, as the operating system counts it.
#![cfg(target_os = "linux")]

use lakewarden_engine::CacheMode;

use crate::support::World;

const LIMIT: u64 = 320 << 20;

/// The peak is the whole process's, so the test runs again in a process of its own.
fn within_the_limit(work: impl FnOnce(&World)) {
    const ALONE: &str = "LAKEWARDEN_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let name = std::thread::current().name().unwrap().to_owned();
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let output = again.args(["--exact", &name]).env(ALONE, "1").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("1 passed"), "{report}");
        return;
    }
    work(&World::with(CacheMode::Automatic, LIMIT));
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    assert!(peak << 10 < LIMIT, "the peak was {peak} KiB");
}

#[test]
fn a_view_four_times_the_limit_completes_within_it() {
    within_the_limit(|world| {
        // The clock makes the view one that cannot be computed again instead.
        world.run(
            "CACHE TABLE v AS SELECT now(), repeat(CAST(1000000000 + id AS STRING), 100) s
             FROM range(1400000)",
        );
        assert_eq!(world.run("SELECT sum(octet_length(s)) FROM v"), ["1400000000"]);
        let view = world.view("v");
        assert!(view.bytes + view.spilled > 4 * LIMIT && view.computed == 1, "{view:?}");
    });
}

/// Each query gives 3,000 rows, whose `s` has 128 kB.
macro_rules! long_rows {
    ($($name:ident: $query:literal,)*) => {$(
        #[test]
        fn $name() {
            within_the_limit(|world| {
                let long = "SELECT id, repeat(string(1000000000 + id), 12800) s FROM range(3000)";
                let query = format!(
                    "WITH long AS ({long}) SELECT count(*), sum(octet_length(s)) FROM ({})",
                    $query
                );
                assert_eq!(world.run(&query), ["3000 384000000"]);
            });
        }
    )*};
}

long_rows! {
    long_rows_are_made: "SELECT s FROM long",
    long_rows_follow_short_ones:
        "SELECT * FROM (SELECT repeat('x', IF(id < 9000, 0, 128000)) s FROM range(12000))
         WHERE s != ''",
    long_rows_are_sorted:
        "(SELECT s FROM long ORDER BY -id OFFSET 1) UNION ALL SELECT s FROM long WHERE id = 0",
    long_rows_are_ranked:
        "SELECT * FROM (SELECT s, rank() OVER (PARTITION BY id % 9 ORDER BY id) n FROM long)
         WHERE n > 0",
    long_rows_are_grouped: "SELECT first(s) s FROM long GROUP BY id % 3000",
    long_rows_are_joined:
        "SELECT greatest(a.s, b.s) s FROM long a JOIN long b ON a.id = 2999 - b.id",
    long_rows_are_repeated_by_a_join:
        "SELECT s || substring('', n) s FROM (SELECT * FROM long WHERE id < 3)
         JOIN range(3000) r(n) ON n % 3 = id",
    long_rows_are_repeated_by_a_generator:
        "SELECT s || substring('', n) s
         FROM (SELECT s, explode(sequence(1, 1000)) n FROM long WHERE id < 3)",
}
