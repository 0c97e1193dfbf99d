//! The calls of a PT trace, row by row. Programs read these columns by name: add, and never rename.

use engine::Calls;
use engine::calls::CallWalk;
use report::TimeUnit;

use super::line::Type::{Flag, Id, Integer, Text};
use super::line::{Line, Origin};
use super::sink::Sink;
use super::tracks::thread_name;

pub async fn write(
    trace: Option<&Calls<'_>>,
    line: &mut impl Line,
    out: &Sink,
) -> Result<(), String> {
    let trace = trace.ok_or("there is no Intel PT trace")?;
    let (mut walk, modules) = (CallWalk::new(trace), &trace.flow.outline.modules.all);
    let unit = match trace.axis.unit {
        TimeUnit::Nanoseconds => "ns",
        TimeUnit::Ticks => "ticks",
        TimeUnit::Records => "records",
        TimeUnit::Instructions => "instructions",
        TimeUnit::Bytes => "bytes",
    };
    line.headings(&[
        (Integer, &format!("start_{unit} duration_{unit}")),
        (Id, "pid tid"),
        (Text, "thread"),
        (Integer, "depth"),
        (Text, "module function"),
        (Integer, "instructions"),
        (Flag, "is_gap"),
        (Id, "cpu"),
    ]);
    line.end_headings();
    loop {
        let has_more = walk.advance(|call| {
            if call.is_picked {
                line.integer(Some(call.start));
                line.integer(Some(call.end.saturating_sub(call.start)));
                line.integer(call.task.pid.map(Into::into));
                line.integer(call.task.tid.map(Into::into));
                line.text(&thread_name(call.task));
                line.integer(Some(call.depth.into()));
                line.text(call.module);
                line.text(&call.function.name);
                line.integer(call.instructions);
                line.flag(call.is_gap);
                line.integer(call.cpu.map(Into::into));
                let module = call.function.module;
                line.end_row(Origin {
                    cpu: call.cpu,
                    module: Some(module).zip(modules.get(module as usize)),
                    period: None,
                });
            }
        });
        out.send(line.take()).await;
        if !has_more {
            return Ok(());
        }
    }
}
