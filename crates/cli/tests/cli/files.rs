//! No output costs a file, and no input goes missing unnoticed.

use synth::spe::{Format, Workload};

use crate::folder::Folder;

/// Each command that makes a file from others, up to the name of that file.
const WRITERS: [&str; 3] = [
    "auxscope export INPUT --as findings -o",
    "AUXSCOPE_SITE=site auxscope report INPUT --html",
    "auxscope pack INPUT -o",
];

/// With a capture in `run/`, a copy of it in `original`, and a site that has only a report file.
fn folder() -> Folder {
    let folder = Folder::new();
    let format = Format::default();
    synth::spe::save(&Workload::example(), &format, &folder.path("original")).unwrap();
    folder.ok("mkdir -p run site/1 && cp original run/perf.data");
    folder.ok("echo 'data-assets=\"1/\"' > site/index.html");
    let assets = folder.path("site/1");
    let template = r#"<script id="auxscope-report"></script><script id="auxscope-page"></script>"#;
    std::fs::write(assets.join(report::share::file::TEMPLATE), template).unwrap();
    std::fs::write(assets.join(report::share::file::WASM), "").unwrap();
    folder
}

fn fails(folder: &Folder, line: &str, cause: &str) {
    let ran = folder.run(line);
    assert_eq!((ran.status, &*ran.out), (Some(1), ""), "{line}");
    assert!(ran.err.contains(cause), "{line}: {}", ran.err);
}

#[test]
fn an_input_is_refused_as_output_however_it_came() {
    let folder = folder();
    folder.ok("ln run/perf.data hard && ln -s run/perf.data soft && cp workload run/");
    folder.ok("echo note > kept && ln run/perf.data kept.old");
    let by_name = ["run/../run/perf.data", "hard", "soft", "kept"].map(|it| ("run/perf.data", it));
    let otherwise = [
        ("run", "run/perf.data"),
        ("run", "run/workload"),
        ("- < run/perf.data", "hard"),
        ("original --baseline soft", "hard"),
        ("original --binary workload", "workload"),
    ];
    let before = folder.ok("ls -lAR --full-time");
    let all = WRITERS
        .iter()
        .flat_map(|writer| by_name.map(|case| (writer, case)));
    let readers = WRITERS[..2]
        .iter()
        .flat_map(|writer| otherwise.map(|case| (writer, case)));
    let source = (&WRITERS[2], ("original --sources .", "workload.c"));
    for (writer, (input, output)) in all.chain(readers).chain([source]) {
        let line = format!("{} {output}", writer.replace("INPUT", input));
        fails(&folder, &line, "one of the inputs");
    }
    assert_eq!(folder.ok("ls -lAR --full-time"), before);
}

#[test]
fn an_earlier_output_is_kept_and_the_new_one_is_private() {
    let folder = folder();
    for writer in WRITERS {
        let input = if writer.contains("pack") {
            "original"
        } else {
            "run"
        };
        let line = format!("{} run/out", writer.replace("INPUT", input));
        folder.ok(&format!("rm -f run/out*; echo earlier > run/out; {line}"));
        assert_eq!(
            folder.ok("cat run/out.old; stat -c %a run/out"),
            "earlier\n600\n"
        );
        folder.ok(&format!(
            "{line} && cp run/out last && {line} && cmp last run/out.old"
        ));
    }
    let refused = "echo earlier > out; auxscope export original --as calls -o out";
    fails(&folder, refused, "hold no calls");
    let full = "ulimit -f 1; auxscope export original -o out";
    fails(&folder, full, "cannot write out");
    assert_eq!(
        folder.ok("cat out; ls -A | grep -c '^out\\|^.auxscope'"),
        "earlier\n1\n"
    );

    let redirected = "auxscope export original --as findings -o /dev/stdout >> out; head -2 out";
    assert!(folder.ok(redirected).starts_with("earlier\n### Findings"));
}

#[test]
fn another_measurement_survives_any_number_of_slips() {
    let folder = folder();
    folder.ok("gzip < original > zipped; echo '1234,,cycles,1000,100.00,,' > counts");
    let stat = "auxscope stat -e page-faults -o other true";
    let lines = WRITERS.map(|writer| writer.replace("INPUT", "run/perf.data") + " other");
    let cases = lines.iter().map(|line| (&**line, "original"));
    for (line, file) in cases.chain([
        (stat, "original"),
        (&lines[2], "zipped"),
        (&lines[0], "counts"),
    ]) {
        let first = folder.run(&format!("rm -f other*; cp {file} other; {line}"));
        assert!(first.err.contains("other.old"), "{line}: {}", first.err);
        fails(&folder, line, "would be lost");
        folder.ok(&format!("cmp {file} other.old"));
    }
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    use std::os::unix::process::ExitStatusExt;
    let folder = folder();
    folder.ok("mkdir big && truncate -s 64G big/holes.c && echo earlier > out");
    let before = folder.ok("ls -A; cat out");
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let mut pack =
            folder.start("env --default-signal auxscope pack original --sources big -o out");
        let pid = pack.0.id();
        folder.ok("timeout 60 sh -c 'until ls .auxscope-*; do sleep 0.02; done'");
        folder.ok(&format!("kill -{signal} {pid}"));
        assert_eq!(pack.0.wait().unwrap().signal(), Some(signal));
        assert_eq!(folder.ok("ls -A; cat out"), before);
    }
}

#[test]
fn a_named_file_that_is_missing_fails_the_command() {
    let folder = folder();
    for arguments in [
        "report original absent",
        "report --json original --binary absent",
        "report original --binary absent@0x1000",
        "report original --baseline absent",
        "export original --binary absent",
        "pack original --symfs absent",
        "pack original --buildid-dir absent",
        "pack original --sources absent",
    ] {
        fails(
            &folder,
            &format!("auxscope {arguments}"),
            "cannot read absent",
        );
    }
}

#[test]
fn an_unreadable_part_of_a_folder_costs_only_itself() {
    let folder = folder();
    // Root reads everything, unless it gives up the capabilities to do so.
    let user = match &*folder.ok("id -u") {
        "0\n" => "setpriv --inh-caps=-all --bounding-set=-dac_override,-dac_read_search",
        _ => "",
    };
    folder.ok("mkdir run/a && touch run/b.c && cp workload.c run && chmod 0 run/a run/b.c");
    assert_ne!(folder.run(&format!("{user} ls run/a")).status, Some(0));

    let ran = folder.run(&format!("{user} auxscope export run --table hot"));
    assert_eq!(ran.out, folder.ok("auxscope export original --table hot"));
    for cause in ["run/a: Permission denied", "run/b.c: Permission denied"] {
        assert!(ran.err.contains(cause), "{}", ran.err);
    }
    let ran = folder.run(&format!("{user} auxscope pack original --sources run"));
    assert_eq!(
        ran.err.matches("it cannot be read").count(),
        2,
        "{}",
        ran.err
    );
    assert!(
        folder
            .ok("tar tf original.tar.gz")
            .ends_with("/workload.c\n")
    );
    for named in ["run/a", "run/b.c"] {
        let line = format!("{user} auxscope report original --binary {named}");
        fails(&folder, &line, "Permission denied");
    }
    folder.ok("chmod 700 run/a");
}
