//! `report --link` and `export`. The browser tests cover `--html`, which needs the site.

use report::View;
use report::share::Replay;
use synth::spe::{Format, Truth, Workload};

use crate::folder::Folder;

fn folder() -> (Folder, Truth) {
    let folder = Folder::new();
    let path = folder.path("perf.data");
    let truth = synth::spe::save(&Workload::example(), &Format::default(), &path).unwrap();
    (folder, truth)
}

#[test]
fn report_prints_a_link_and_nothing_else() {
    let (folder, _) = folder();
    let link = folder.ok("auxscope report perf.data --link https://example.org/a/ --title Before --tab sve --set cpu=1");
    let fragment = link.strip_prefix("https://example.org/a/#").unwrap();
    assert!(link.trim_end().len() <= 4000 && link.lines().count() == 1);
    let view = View::from_fragment(fragment).unwrap();
    let report = Replay::from_link(view.get("report").unwrap())
        .unwrap()
        .report;
    assert_eq!(report.title, "Before");
    assert_eq!(report.view.to_fragment(), "v=1&cpu=1&tab=sve");

    for wrong in [
        "--link example.org",
        "--title Before",
        "--link https://example.org --json",
    ] {
        let ran = folder.run(&format!("auxscope report perf.data {wrong}"));
        assert_eq!(ran.status, Some(2), "{wrong}");
    }
}

#[test]
fn export_streams_and_spares_its_input() {
    let (folder, truth) = folder();
    let lines = folder
        .ok("auxscope export perf.data --set cpu=1")
        .lines()
        .count();
    assert_eq!(lines as u64, truth.by_cpu[&1].records + 1);
    let heading = folder.ok("set -o pipefail; auxscope export perf.data | head -1");
    assert!(heading.starts_with("time_ns,timestamp,cpu,pid,tid,thread,pc,module,offset,function,"));
    assert!(
        folder
            .ok("auxscope export perf.data --as findings")
            .starts_with("### Findings")
    );

    for (options, cause) in [
        ("-o ./perf.data", "one of the inputs"),
        ("--as calls", "hold no calls"),
        ("--table cold", "hot, "),
    ] {
        let ran = folder.run(&format!("auxscope export perf.data {options}"));
        assert_eq!(ran.status, Some(1));
        assert!(ran.err.contains(cause), "{}", ran.err);
    }
}
