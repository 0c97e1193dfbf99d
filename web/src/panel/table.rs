//! A real table that holds only the rows on screen, and asks for others as it scrolls.

use std::ops::Range;

use leptos::html::Div;
use leptos::prelude::*;
use leptos::task::spawn_local;
use report::{Answer, Cell, Column, ColumnKind, Link, Query, Row, Table, Tone, format};
use web_sys::{KeyboardEvent, WheelEvent};

use super::arrows::Arrows;
use super::columns::{Needs, arrow_column, indent};
use crate::app::App;
use crate::browser::{self, px};

const ROW: f64 = 22.0;
const HEAD: f64 = 26.0;
const FOOT: f64 = 20.0;
/// Browsers refuse much taller elements. Past this, a pixel of scrolling stands for more than a pixel of rows.
const LONGEST_SCROLL: f64 = 4e6;
/// Rows fetched beyond either end of the screen.
const AHEAD: u32 = 100;

fn held(table: &Table) -> Range<u32> {
    table.first..table.first.saturating_add(table.rows.len() as u32)
}

fn holds(table: &Table, rows: Range<u32>) -> bool {
    held(table).start <= rows.start && rows.end.min(table.total) <= held(table).end
}

fn kind_class(column: &Column) -> &'static str {
    match column.kind {
        ColumnKind::Number => "number",
        ColumnKind::Text => "words",
        ColumnKind::Code => "mono",
    }
}

fn cell(cell: &Cell, column: &Column, row: &Row, indent: f64, arrows: Option<AnyView>) -> AnyView {
    let tone = match cell.tone() {
        Tone::Plain => "",
        Tone::Faint => "faint",
        Tone::Warning => "warning",
        Tone::Better => "better",
        Tone::Worse => "worse",
    };
    let (shading, percent) = match (cell.bare(), cell.value()) {
        (Cell::Portion(..), percent @ Some(_)) => ("portion", percent),
        (Cell::Share(..), percent @ Some(_)) if cell.tone() == Tone::Plain => ("rate", percent),
        _ => ("", None),
    };
    let content = match *cell.bare() {
        Cell::Check(on) => {
            let name = row
                .cells
                .iter()
                .find_map(|cell| matches!(cell.bare(), Cell::Text(_)).then(|| cell.text()));
            // The answer ticks the box, not the click.
            view! { <input type="checkbox" tabindex="-1" aria-label=name prop:checked=on on:click=|event| event.prevent_default() /> }.into_any()
        }
        _ => cell.text().into_any(),
    };
    let style = match percent {
        Some(percent) => Some(format!("--portion:{percent:.1}%")),
        None => (indent > 0.0).then(|| format!("text-indent:{indent}px")),
    };
    let class = format!("{} {tone} {shading}", kind_class(column));
    view! { <td class=class style=style data-tip=Some(cell.tip()).filter(|tip| !tip.is_empty())>{arrows}{content}</td> }.into_any()
}

fn heading(app: App, id: String, table: Memo<Table>, index: usize, column: Column) -> AnyView {
    let descending = Memo::new(move |_| {
        table
            .read()
            .sort
            .filter(|sort| usize::from(sort.column) == index)
            .map(|sort| sort.descending)
    });
    let order = move || {
        descending.get().map(|descending| {
            if descending {
                "descending"
            } else {
                "ascending"
            }
        })
    };
    let (
        class,
        Column {
            title,
            unit,
            help,
            kind,
        },
    ) = (kind_class(&column), column);
    let name = title.clone();
    let label =
        view! { {title.clone()} {(!unit.is_empty()).then(|| view! { " " <small>{unit}</small> })} };
    let sort = move |_| {
        let descending = descending
            .get_untracked()
            .map_or(kind == ColumnKind::Number, |descending| !descending);
        app.follow(&Link::to(
            &format!("sort.{id}"),
            format!("{}{title}", if descending { "-" } else { "" }),
        ));
    };
    let label = if table.read_untracked().sort.is_some() {
        view! { <button on:click=sort>{label}</button> }.into_any()
    } else {
        label.into_any()
    };
    view! { <th scope="col" data-title=name class=class aria-sort=order data-tip=Some(help).filter(|help| !help.is_empty())>{label}</th> }.into_any()
}

/// Which rows are on screen, and the rows at hand.
#[derive(Clone, Copy)]
struct Scroll {
    app: App,
    id: StoredValue<String>,
    node: NodeRef<Div>,
    window: RwSignal<Table>,
    total: Memo<u32>,
    visible: Memo<u32>,
    top: RwSignal<u32>,
}

impl Scroll {
    fn last_top(self) -> u32 {
        self.total.get() - self.visible.get()
    }

    fn length(self) -> f64 {
        (f64::from(self.last_top()) * ROW).min(LONGEST_SCROLL)
    }

    fn offset_of(self, top: u32) -> f64 {
        f64::from(top) / f64::from(self.last_top().max(1)) * self.length()
    }

    fn go(self, top: i64) {
        let top = top.clamp(0, self.last_top().into()) as u32;
        self.top.set(top);
        // The scroller has its new length only after the next layout.
        request_animation_frame(move || {
            if let Some(node) = self.node.try_get_untracked().flatten() {
                node.set_scroll_top(untrack(|| self.offset_of(self.top.get())).round() as i32);
            }
        });
    }

    fn on_scroll(self) {
        let offset = self
            .node
            .get_untracked()
            .map_or(0.0, |node| node.scroll_top().into());
        // The echo of `go` is less exact than what it set.
        if (offset - self.offset_of(self.top.get_untracked())).abs() > 1.0 {
            self.top.set(
                (((offset / self.length()) * f64::from(self.last_top())).round() as u32)
                    .min(self.last_top()),
            );
        }
    }

    fn fetch(self) {
        let Some(shown) = self.app.shown.get_untracked() else {
            return;
        };
        let (first, count) = (
            self.top.get_untracked().saturating_sub(AHEAD),
            self.visible.get_untracked() + 2 * AHEAD,
        );
        let query = Query::Rows {
            view: shown.view.clone(),
            detail: shown.detail,
            panel: self.id.get_value(),
            first,
            count,
        };
        spawn_local(async move {
            if let Some(Answer::Rows(rows)) = self.app.ask(query).await
                && self
                    .app
                    .shown
                    .read_untracked()
                    .as_ref()
                    .is_some_and(|now| now.view == shown.view)
            {
                self.window.try_set(rows);
            }
        });
    }

    /// The rows to draw: the nearest at hand, while the wanted ones are on their way.
    fn rows(self) -> Range<u32> {
        let (held, visible) = (held(&self.window.read()), self.visible.get());
        let first = self
            .top
            .get()
            .min(held.end.saturating_sub(visible))
            .max(held.start);
        first..first.saturating_add(visible).min(held.end)
    }

    fn follow_row(self, row: u32) {
        let link = self.window.with_untracked(|window| {
            Some(
                window
                    .rows
                    .get(row.checked_sub(window.first)? as usize)?
                    .link
                    .clone(),
            )
        });
        self.app.follow(&link.unwrap_or_default());
    }
}

pub fn table(app: App, id: String, title: String, table: Memo<Table>, most: Memo<f64>) -> AnyView {
    let total = Memo::new(move |_| table.read().total);
    let visible = Memo::new(move |_| total.get().min(((most.get() - HEAD - FOOT) / ROW) as u32));
    let (window, top, node) = (
        RwSignal::new(table.get_untracked()),
        RwSignal::new(0),
        NodeRef::<Div>::new(),
    );
    let scroll = Scroll {
        app,
        id: StoredValue::new(id),
        node,
        window,
        total,
        visible,
        top,
    };
    let cursor = RwSignal::new(None::<u32>);
    let on_screen = move || top.get()..top.get().saturating_add(visible.get());

    // A new answer of the same shape, as after a tick, keeps the scroll position.
    Effect::new(move |before| {
        app.shown.track();
        let table = table.get();
        let shape = (table.total, table.sort, table.focus);
        untrack(|| {
            if before != Some(shape) {
                cursor.set(None);
                scroll.go(i64::from(table.focus) - i64::from(visible.get() / 3));
            }
            let is_enough = holds(&table, on_screen());
            if is_enough || before != Some(shape) || table.columns != window.read().columns {
                window.set(table);
            }
            if !is_enough {
                scroll.fetch();
            }
        });
        shape
    });
    Effect::new(move || {
        let rows = on_screen();
        if !holds(
            &window.read_untracked(),
            rows.start.saturating_sub(10)..rows.end.saturating_add(10),
        ) {
            scroll.fetch();
        }
    });

    let columns = Memo::new(move |_| (window.read().columns.clone(), window.read().sort.is_some()));
    let arrows = Memo::new(move |_| table.read().arrows.clone());
    let arrows = Memo::new(move |_| Arrows::new(&arrows.read()));
    let needs = Memo::new(move |before| {
        Needs::of(
            &window.read(),
            arrows.read().width,
            &app.theme.read(),
            before,
        )
    });
    let size = browser::size_of(node);
    let layout = Memo::new(move |_| needs.read().layout(size.get().0));
    let width = move || layout.read().widths.iter().sum::<f64>();
    let is_wide = move || width() > size.get().0 && size.get().0 > 0.0;
    let height = move || HEAD + f64::from(visible.get()) * ROW;

    let rows = move || {
        let (rows, window, arrows) = (scroll.rows(), window.read(), arrows.read());
        let with_arrows = (arrows.width > 0.0).then(|| arrow_column(&window.columns));
        let row = |number: u32| {
            let row = &window.rows[(number - window.first) as usize];
            let cells = row.cells.iter().zip(&window.columns).enumerate().map(|(index, (content, column))| {
                let drawing = (with_arrows == Some(index))
                    .then(|| view! { <svg class="arrows" width=arrows.width height=ROW aria-hidden="true"><path d=arrows.path(number, ROW) /></svg> }.into_any());
                cell(content, column, row, if index == 0 { indent(row) } else { 0.0 }, drawing)
            });
            let on_click = move |_| {
                cursor.set(Some(number));
                // Dragging over a name to copy it is no click.
                if leptos::prelude::window()
                    .get_selection()
                    .ok()
                    .flatten()
                    .is_none_or(|selection| selection.is_collapsed())
                {
                    scroll.follow_row(number);
                }
            };
            view! {
                <tr aria-rowindex=u64::from(number) + 2 class:linked=!row.link.is_empty() class:marked=row.marked class:cursor=cursor.get() == Some(number) on:click=on_click>
                    {cells.collect_view()}
                </tr>
            }
        };
        rows.map(row).collect_view()
    };
    let on_key = move |event: KeyboardEvent| {
        let (at, page) = (
            cursor
                .get()
                .filter(|row| on_screen().contains(row))
                .map(i64::from),
            i64::from(visible.get()),
        );
        let step = |rows: i64| at.map_or(top.get().into(), |at| at + rows);
        let row = match event.key().as_str() {
            _ if total.get() == 0 || browser::target_within(&event, "button").is_some() => return,
            "ArrowDown" => step(1),
            "ArrowUp" => step(-1),
            "PageDown" => step(page),
            "PageUp" => step(-page),
            "Home" => 0,
            "End" => total.get().into(),
            "Enter" | " " => {
                at.inspect(|&at| scroll.follow_row(at as u32));
                step(0)
            }
            _ => return,
        };
        event.prevent_default();
        let row = row.clamp(0, i64::from(total.get()) - 1);
        cursor.set(Some(row as u32));
        scroll.go(i64::from(top.get()).min(row).max(row + 1 - page));
    };
    let spare = StoredValue::new(0.0);
    let on_wheel = move |event: WheelEvent| {
        if scroll.length() >= LONGEST_SCROLL
            && event.delta_y().abs() > event.delta_x().abs()
            && !event.ctrl_key()
            && !event.shift_key()
        {
            event.prevent_default();
            let rows = spare.get_value()
                + event.delta_y()
                    / if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL {
                        ROW
                    } else {
                        1.0
                    };
            spare.set_value(rows.fract());
            scroll.go(i64::from(top.get()) + rows as i64);
        }
    };
    let foot = move || {
        let (rows, total) = (scroll.rows(), total.get());
        let count = |count: u32| format::count(count.into());
        match total {
            0 => Some("No rows match.".to_owned()),
            _ => (total > visible.get()).then(|| {
                format!(
                    "{}–{} of {}",
                    count(rows.start.saturating_add(1)),
                    count(rows.end),
                    count(total)
                )
            }),
        }
    };
    view! {
        <div
            class="table"
            node_ref=node
            tabindex="0"
            role="group"
            aria-label=title
            style:height=move || px(height() + if is_wide() { 10.0 } else { 0.0 })
            on:scroll=move |_| scroll.on_scroll()
            on:keydown=on_key
            on:wheel=on_wheel
        >
            <div style:height=move || px(height() + scroll.length()) style:min-width=move || px(width())>
                <table class:tight=move || layout.read().is_tight aria-rowcount=move || u64::from(total.get()) + 1>
                    <colgroup>{move || layout.get().widths.into_iter().map(|width| view! { <col style:width=px(width) /> }).collect_view()}</colgroup>
                    <thead>
                        <tr>{move || columns.get().0.into_iter().enumerate().map(|(index, column)| heading(app, scroll.id.get_value(), table, index, column)).collect_view()}</tr>
                    </thead>
                    <tbody>{rows}</tbody>
                </table>
            </div>
        </div>
        {move || (foot().is_some() || is_wide()).then(|| view! { <p class="foot"><span>{is_wide().then_some("Scroll sideways for more columns")}</span>{foot()}</p> })}
    }
    .into_any()
}
