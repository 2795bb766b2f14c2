//! The gate against regressions. It counts instructions, which a busy machine does not move.

use std::hint::black_box;
use std::process::{Command, ExitCode};

use berth_benches::{NOW, Work, inputs, list, placement, settle, target, world, yaml};
use berth_decision::Planner;
use berth_decision::api::Input;
use berth_files::{Options, Source};
use serde_json::{Value, json};

/// The argument with which this program starts itself.
pub(crate) const UNDER_VALGRIND: &str = "budgets-under-valgrind";

const TARGETS: usize = 5000;
const PLACEMENTS: usize = 4000;
const OBJECTS_READ: usize = 2000;
const CHANGES: usize = 100;

/// What is counted, in the order of [`do_all`], with how many there are and the budget for each.
/// A budget is about 15% above the count on x86-64, in a build without LTO.
const BUDGETS: [(&str, usize, u64); 9] = [
    ("a placement of pick", PLACEMENTS, 39_000),
    ("a placement of spread", PLACEMENTS, 53_000),
    ("a placement of cel", PLACEMENTS, 46_000),
    ("a placement of mixed", PLACEMENTS, 93_000),
    ("a placement of unlike", PLACEMENTS, 146_000),
    ("a changed placement", CHANGES, 116_000),
    ("a changed target", CHANGES, 194_000),
    ("an object read from JSON", OBJECTS_READ, 47_000),
    ("an object read from YAML", OBJECTS_READ, 184_000),
];

/// Valgrind finds this by name, and counts all threads for as long as it runs.
#[inline(never)]
fn counted(work: &mut dyn FnMut()) {
    work();
    // Without this the call would be a jump, and the function would never be seen to end.
    black_box(());
}

pub(crate) fn do_all() {
    let fleet = inputs(&world(Work::Pick, TARGETS, 0));
    let with_placements = |work| [fleet.clone(), inputs(&world(work, 0, PLACEMENTS))].concat();
    let mut planners = Work::ALL.map(|(_, work)| {
        let (all, mut planner, mut plan) = (with_placements(work), Planner::default(), None);
        counted(&mut || {
            planner.load(&all).unwrap();
            plan = Some(planner.plan(NOW));
        });
        assert!(plan.unwrap().placements.iter().all(|outcome| outcome.phase.is_success()));
        planner
    });

    let [.., mixed, _] = &mut planners;
    settle(mixed);
    let mut scaled: Vec<Value> = (0..CHANGES).map(|j| placement(Work::Mixed, j * 37)).collect();
    scaled.iter_mut().for_each(|placement| placement["spec"]["replicas"] = json!(12));
    let mut relabelled: Vec<Value> = (0..CHANGES).map(|i| target(i * 47)).collect();
    relabelled.iter_mut().for_each(|target| target["metadata"]["labels"]["rack"] = json!("a"));
    for changed in [inputs(&scaled), inputs(&relabelled)] {
        counted(&mut || {
            for Input { workspace, object, .. } in &changed {
                mixed.upsert(workspace, object.clone()).unwrap();
                settle(mixed);
            }
        });
    }

    let objects = world(Work::Mixed, OBJECTS_READ / 2, OBJECTS_READ / 2);
    for bytes in [list(&objects), yaml(&objects)] {
        let (mut sources, mut loaded) = (vec![Source::new("fleet", bytes)], None);
        counted(&mut || {
            loaded = Some(berth_files::read(std::mem::take(&mut sources), &Options::default()));
        });
        assert_eq!(loaded.unwrap().inputs().len(), OBJECTS_READ);
    }
}

pub(crate) fn check() -> ExitCode {
    let folder = tempfile::tempdir().unwrap();
    let function = format!("{}::counted", module_path!());
    let status = Command::new("valgrind")
        .args(["--quiet", "--tool=callgrind", "--callgrind-out-file=counts"])
        .args([format!("--zero-before={function}"), format!("--dump-after={function}")])
        .arg(std::env::current_exe().unwrap())
        .arg(UNDER_VALGRIND)
        .current_dir(&folder)
        .status();
    assert!(status.expect("valgrind is installed").success());

    let mut verdict = ExitCode::SUCCESS;
    println!("{:<26} {:>12} {:>8}", "", "instructions", "budget");
    for (dump, (what, number, budget)) in (1..).zip(BUDGETS) {
        let dump = std::fs::read_to_string(folder.path().join(format!("counts.{dump}"))).unwrap();
        let total = dump.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap();
        let each = total.trim().parse::<u64>().unwrap() / number as u64;
        let remark = if each > budget { "  over budget" } else { "" };
        println!("{what:<26} {each:>12} {budget:>8}{remark}");
        if each > budget {
            verdict = ExitCode::FAILURE;
        }
    }
    verdict
}
