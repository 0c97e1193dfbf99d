//! The Trace Event format: a slice for each call and an instant for each record or sample, on its thread.

use std::io::Write;

use report::TimeUnit;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use spe::{Field, events};

use super::calls::thread_name;
use super::{Cursor, Piece, Walk, Writer, function_name, ids, stack};
use crate::query::{Cx, Scope, Work};
use crate::store::Row;
use crate::trace::Call;

#[derive(Default)]
pub struct Perfetto {
    cursor: Cursor,
    walk: Walk,
    events: Events,
}

#[derive(Default)]
struct Events {
    out: Vec<u8>,
    is_begun: bool,
    named: FxHashSet<(u32, u32)>,
}

/// Microseconds, written from the integer so that no digit is lost.
struct Micros(u64);

impl std::fmt::Display for Micros {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl Events {
    fn begin(&mut self) {
        let start = match std::mem::replace(&mut self.is_begun, true) {
            false => "{\"traceEvents\":[\n",
            true => ",\n",
        };
        self.out.extend(start.as_bytes());
    }

    /// `timing` is the event's further fields.
    fn add(
        &mut self,
        (pid, tid): (u32, u32),
        name: &str,
        timing: std::fmt::Arguments,
        args: &Value,
    ) {
        self.begin();
        let name = json!(name);
        _ = write!(
            self.out,
            r#"{{"pid":{pid},"tid":{tid},"name":{name},{timing},"args":{args}}}"#
        );
    }

    fn name_thread(&mut self, thread: (u32, u32), name: &str, unit: TimeUnit) {
        if self.named.insert(thread) {
            let args = json!({"name": super::thread_title(name, unit)});
            let timing = format_args!(r#""ph":"M","cat":"__metadata","ts":0"#);
            self.add(thread, "thread_name", timing, &args);
            if thread.0 == thread.1 {
                self.add(thread, "process_name", timing, &args);
            }
        }
    }

    fn call(&mut self, call: &Call, unit: TimeUnit) {
        let ids = ids(call.pid, call.tid);
        self.name_thread(ids, thread_name(call), unit);
        let (start, length) = (
            Micros(call.start),
            Micros(call.end.saturating_sub(call.start)),
        );
        let category = if call.is_gap { "gap" } else { "call" };
        let timing = format_args!(r#""ph":"X","cat":"{category}","ts":{start},"dur":{length}"#);
        let args = json!({"module": call.module, "instructions": call.instructions});
        self.add(ids, call.function, timing, &args);
    }

    fn sample(&mut self, scope: &Scope, row: Row) {
        let profile = scope.profile;
        let (kind, lane) = (&profile.kinds[row.kind()], profile.lanes[row.lane()]);
        let thread = &profile.threads[lane.thread as usize];
        let ids = ids(thread.pid, thread.tid);
        self.name_thread(
            ids,
            thread.name.as_deref().unwrap_or("unknown thread"),
            profile.axis.unit,
        );
        let hex = report::format::address;
        let mut args = json!({
            "cpu": lane.cpu,
            "pc": profile.sites[row.site()].pc.map(hex),
            "module": scope.code.module_name(scope.code.at(row.site()).module),
            "operation": kind.operation.map(|operation| operation.describe()),
            "predicate": kind.predicate.map(|state| state.name()),
            "latency": kind.fields.has(Field::TotalLatency).then(|| row.latency()),
            "data_address": row.data_address().map(hex),
            "events": (kind.events != 0).then(|| events::names(kind.events).join(", ")),
            "period": (!profile.is_spe).then(|| row.weight()),
            "stack": row.stack().map(|_| {
                let names = stack(scope, row).map(|site| function_name(scope, site));
                names.collect::<Vec<_>>().join(" < ")
            }),
        });
        if let Some(args) = args.as_object_mut() {
            args.retain(|_, value| !value.is_null());
        }
        let time = Micros(row.time());
        let timing = format_args!(r#""ph":"I","s":"t","cat":"sample","ts":{time}"#);
        self.add(ids, function_name(scope, row.site()), timing, &args);
    }

    fn take(&mut self, is_last: bool) -> Piece {
        if is_last {
            if !self.is_begun {
                self.begin();
            }
            self.out.extend(b"\n],\"displayTimeUnit\":\"ns\"}\n");
        }
        Piece::new(std::mem::take(&mut self.out), is_last)
    }
}

impl Writer for Perfetto {
    fn next(&mut self, cx: &Cx) -> Work<Piece> {
        if let Some(scope) = cx.scope().filter(|_| !self.cursor.is_over) {
            for row in self.cursor.next(&scope)? {
                self.events.sample(&scope, row);
            }
            return Ok(self.events.take(false));
        }
        self.walk
            .next(cx, &mut |call, unit| self.events.call(&call, unit))?;
        Ok(self.events.take(self.walk.is_over))
    }
}
