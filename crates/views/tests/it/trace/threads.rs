//! A trace is decoded in slices, and on as many threads as there are.

use report::export::Export;
use report::{Detail, Query};
use synth::pt::Timing;

use super::*;
use crate::export;
use crate::support::{json, page, view};

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    pool.build().unwrap().install(work)
}

#[test]
fn any_number_of_threads_gives_the_same() {
    let busy = Format {
        cpus: 3,
        quantum: 20_000,
        overflow: 40,
        ..Format::default()
    };
    let with_cycles = Format {
        timing: Timing::Cyc,
        kernel: true,
        ..busy
    };
    for format in [busy, with_cycles] {
        let mut made = make(Program::Server, 4, 300_000, format);
        let len = made.bytes.len();
        made.bytes[len / 2..][..5].fill(0xa5);
        let [one, two, five] = [1, 2, 5].map(|threads| {
            on_threads(threads, || {
                let session = made.open();
                let end = whole(&session).1;
                let time = format!("time={}-{}", end / 3, end / 3 + end / 20);
                let views = [
                    "tab=overview",
                    "tab=capture",
                    "tab=calls&function=hash",
                    "tab=hot&by=cpu&then=function",
                    &format!("tab=calls&zoom={}-{}", end / 2, end / 2 + 5000),
                    &format!("tab=hot&by=line&cpu=1&{time}"),
                ];
                let calls = export::csv(&session, Export::Calls, &format!("cpu=0&{time}"));
                assert!(calls.len() > 100);
                (
                    views.map(|it| page(&session, it)),
                    json(&session, ""),
                    calls,
                )
            })
        });
        assert!(one == two && one == five, "{format:?}");
    }
}

#[test]
fn a_long_pass_pauses_and_tells_how_far_it_is() {
    let format = Format {
        timing: Timing::Cyc,
        cpus: 2,
        quantum: 50_000,
        ..Format::default()
    };
    let made = make(Program::Server, 2, 3_500_000, format);
    on_threads(1, || {
        let session = made.open();
        for fragment in ["tab=capture", "tab=hot&by=cpu"] {
            let (view, detail) = (view(fragment), Detail::screen(64));
            let (mut task, mut first_pass) =
                (session.ask(&Query::Page { view, detail }), Vec::new());
            while task.advance(&|| false).is_none() {
                first_pass.extend(task.stage().filter(|it| it.pass == 1).map(|it| it.percent));
            }
            first_pass.dedup();
            assert!(matches!(first_pass[..], [1..50, _, ..]), "{first_pass:?}");
            assert!(first_pass.last() > Some(&60), "{first_pass:?}");
        }
    });
}
