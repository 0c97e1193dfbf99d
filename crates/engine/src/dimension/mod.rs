//! The ways to divide rows. A dimension that is listed in its file's `ALL` is a grouping and a filter everywhere.

mod code;
mod context;
mod definition;
mod operation;

pub use code::{DATA_TYPE, FIELD, FILE, FUNCTION, INLINED, INSTRUCTION, LINE, LOOP, MODULE};
pub use context::{
    AGGREGATE, CGROUP, COMM, CORE, CPU, HOST, NODE, PID, PROCESS, RUN, THREAD, TID, TIME,
};
pub use definition::{Definition, Dimension, Subject, Syntax};
pub use operation::{DATA, DATA_SOURCE, EVENTS, LATENCY, MODE, OP, PREDICATE};

/// In the order in which they are offered.
pub fn all() -> impl Iterator<Item = Dimension> {
    [code::ALL, context::ALL, operation::ALL]
        .into_iter()
        .flatten()
        .copied()
}

/// By its name as a grouping.
pub fn by_id(id: &str) -> Option<Dimension> {
    all().find(|it| it.id == id)
}

/// By its name as a filter.
pub fn by_key(key: &str) -> Option<Dimension> {
    all().find(|it| it.key == key)
}

/// By its name in a query's output, or else by one of its others.
pub fn by_column(name: &str) -> Option<Dimension> {
    (all().find(|it| it.column == name))
        .or_else(|| by_id(name))
        .or_else(|| by_key(name))
}
