//! The one session, which all tasks share.

use std::cell::RefCell;

use views::Session;

thread_local! {
    pub static SESSION: RefCell<Session> = RefCell::new(Session::of_runs());
}
