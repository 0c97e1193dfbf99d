//! A real table that holds only the rows on screen.

use leptos::prelude::*;
use report::{Cell, Column, ColumnKind, Folds, Hue, Link, Row, Table, Tone, format, parameter};
use web_sys::MouseEvent;

use super::arrows::Arrows;
use super::columns::{Needs, arranged, arrow_column, indent, is_tree};
use super::listing::{coloured, heat_strip};
use super::scroll::{ROW, Scroll};
use crate::abridge::abridged;
use crate::app::App;
use crate::browser::{self, px};

const HEAD: f64 = 26.0;
const FOOT: f64 = 20.0;
/// How much wider than its columns need a table may be. Any more, and the eye loses the row between them.
const SLACK: f64 = 480.0;
/// About the width of a letter.
const LETTER: f64 = 5.8;

fn kind_class(column: &Column) -> &'static str {
    match column.kind {
        ColumnKind::Number => "number",
        ColumnKind::Text => "words",
        ColumnKind::Code => "mono",
    }
}

/// A name is abridged to fit `width`.
fn cell(
    cell: &Cell,
    column: &Column,
    row: &Row,
    indent: f64,
    width: f64,
    before: Option<AnyView>,
) -> AnyView {
    let tone = match cell.tone() {
        Tone::Plain => "",
        Tone::Faint => "faint",
        Tone::Warning => "warning",
        Tone::Better => "better",
        Tone::Worse => "worse",
    };
    let (shading, percent) = match (cell.bare(), cell.value()) {
        (Cell::Portion(..), percent @ Some(_)) => ("portion", percent),
        (Cell::Share(..), percent @ Some(_))
            if cell.tone() == Tone::Plain && column.hue != Some(Hue::Grey) =>
        {
            ("rate", percent)
        }
        _ => ("", None),
    };
    let (text, mut tip) = (cell.text(), cell.tip());
    let content = match *cell.bare() {
        Cell::Text(_) if column.kind == ColumnKind::Text => {
            let short = abridged(&text, |it| {
                it.chars().count() as f64 * LETTER <= width - indent - 24.0
            });
            if short != text {
                tip = format!("{text}\n{tip}").trim_end().to_owned();
            }
            short.into_owned().into_any()
        }
        Cell::Check(on) => {
            let name = row
                .cells
                .iter()
                .find_map(|cell| matches!(cell.bare(), Cell::Text(_)).then(|| cell.text()));
            // The answer ticks the box, not the click.
            view! { <input type="checkbox" tabindex="-1" aria-label=name prop:checked=on on:click=|event| event.prevent_default() /> }.into_any()
        }
        _ => match column.syntax {
            Some(syntax) => coloured(&text, syntax),
            None => text.into_any(),
        },
    };
    let style = match percent {
        Some(percent) => {
            let hue = column.hue.unwrap_or(Hue::Blue) as usize;
            Some(format!("--portion:{percent:.1}%;--hue:var(--series-{hue})"))
        }
        None => (indent > 0.0).then(|| format!("text-indent:{indent}px")),
    };
    let class = format!("{} {tone} {shading}", kind_class(column));
    view! { <td class=class style=style data-tip=Some(tip).filter(|tip| !tip.is_empty())>{before}{content}</td> }.into_any()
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
            ..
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
            parameter::SORT.of(&id),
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

/// The triangle before a row of a tree. A leaf has only its room.
fn twisty(scroll: Scroll, row: &Row, folds: &Folds) -> AnyView {
    let Some(hash) = row.fold else {
        return view! { <span class="twisty" /> }.into_any();
    };
    let toggle = move |event: MouseEvent| {
        event.stop_propagation();
        scroll.fold(|folds| match event.shift_key() {
            true => Folds::every(!folds.has(hash)),
            false => folds.toggled(hash),
        });
    };
    let is_open = (!folds.has(hash)).to_string();
    view! { <button class="twisty" tabindex="-1" aria-label="Rows under it" aria-expanded=is_open data-tip="Fold or unfold (← →). With Shift, all rows" on:click=toggle /> }.into_any()
}

/// A short table with all of its rows, which does not scroll or sort.
pub fn plain_table(table: &Table) -> AnyView {
    let heading = |column: &Column| view! { <th scope="col" class=kind_class(column) data-title=column.title.clone() data-tip=Some(column.help.clone()).filter(|it| !it.is_empty())>{column.title.clone()}</th> };
    let row = |row: &Row| view! { <tr>{row.cells.iter().zip(&table.columns).map(|(content, column)| cell(content, column, row, 0.0, f64::MAX, None)).collect_view()}</tr> };
    view! {
        <table class="plain">
            <thead><tr>{table.columns.iter().map(heading).collect_view()}</tr></thead>
            <tbody>{table.rows.iter().map(row).collect_view()}</tbody>
        </table>
    }
    .into_any()
}

/// The arrows that cross a row. Those of loops are bold, and their bodies shaded, the more the deeper.
fn branches(arrows: &Arrows, row: u32) -> AnyView {
    view! {
        <svg class="arrows" width=arrows.width height=ROW aria-hidden="true">
            <rect class="body" width=arrows.width - 2.0 height=ROW style:opacity=(0.09 * arrows.loops(row).min(3) as f64).to_string() />
            <path class="forward" d=arrows.path(row, ROW, false) />
            <path class="loop" d=arrows.path(row, ROW, true) />
        </svg>
    }
    .into_any()
}

fn rows(app: App, scroll: Scroll, arrows: &Arrows, widths: &[f64]) -> AnyView {
    let window = scroll.window.read();
    let with_arrows = (arrows.width > 0.0).then(|| arrow_column(&window.columns));
    let (folds, is_tree) = (scroll.folds(), is_tree(&window));
    let row = |number: u32| {
        let row = &window.rows[(number - window.first) as usize];
        let cells =
            row.cells
                .iter()
                .zip(&window.columns)
                .enumerate()
                .map(|(index, (content, column))| {
                    let drawing = (with_arrows == Some(index)).then(|| branches(arrows, number));
                    let before = drawing
                        .or_else(|| (is_tree && index == 0).then(|| twisty(scroll, row, &folds)));
                    cell(
                        content,
                        column,
                        row,
                        if index == 0 { indent(row) } else { 0.0 },
                        widths.get(index).copied().unwrap_or(f64::MAX),
                        before,
                    )
                });
        let on_click = move |event: MouseEvent| {
            // The first click of two may open the details, and so move the rows.
            let number = scroll
                .cursor
                .get()
                .filter(|_| event.detail() == 2)
                .unwrap_or(number);
            scroll.cursor.set(Some(number));
            let link = scroll.link(number);
            // Dragging over a name to copy it is no click.
            let text = leptos::prelude::window().get_selection().ok().flatten();
            if event.detail() == 2 && app.can_select(&link) {
                app.follow(&link);
            } else if text.is_none_or(|text| text.is_collapsed()) {
                app.choose(&link);
            }
        };
        let line = row.line;
        view! {
            <tr aria-rowindex=u64::from(number) + 2 class:linked=!row.link.is_empty() class:marked=row.marked class:tied=move || line.is_some() && app.line.get() == line on:pointerenter=move |_| app.line.set(line) class:cursor=scroll.cursor.get() == Some(number) aria-current=app.is_selected(&row.link).then_some("true") on:click=on_click>
                {cells.collect_view()}
            </tr>
        }
    };
    scroll.rows().map(row).collect_view().into_any()
}

pub fn table(app: App, id: String, title: String, table: Memo<Table>, most: Memo<f64>) -> AnyView {
    let table = Memo::new(move |_| arranged(table.get()));
    let scroll = Scroll::new(
        app,
        id,
        table,
        Signal::derive(move || most.get() - HEAD - FOOT),
    );
    let Scroll {
        node,
        window,
        total,
        visible,
        ..
    } = scroll;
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

    // Or a double click would mark a word.
    let on_press = |event: MouseEvent| {
        if event.detail() > 1 {
            event.prevent_default();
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
        <div class="listing" on:pointerleave=move |_| app.line.set(None)>
        <div
            class="table"
            node_ref=node
            tabindex="0"
            role="group"
            aria-label=title
            style:height=move || px(height() + if is_wide() { 10.0 } else { 0.0 })
            on:scroll=move |_| scroll.on_scroll()
            on:mousedown=on_press
            on:keydown=move |event| scroll.on_key(&event)
            on:wheel=move |event| scroll.on_wheel(&event)
        >
            <div style:height=move || px(height() + scroll.length()) style:min-width=move || px(width()) style:max-width=move || px(width() + SLACK)>
                <table class:tight=move || layout.read().is_tight aria-rowcount=move || u64::from(total.get()) + 1>
                    <colgroup>{move || layout.get().widths.into_iter().map(|width| view! { <col style:width=px(width) /> }).collect_view()}</colgroup>
                    <thead>
                        <tr>{move || columns.get().0.into_iter().enumerate().map(|(index, column)| heading(app, scroll.id.get_value(), table, index, column)).collect_view()}</tr>
                    </thead>
                    <tbody>{move || rows(app, scroll, &arrows.read(), &layout.read().widths)}</tbody>
                </table>
            </div>
        </div>
        {heat_strip(app, scroll, table)}
        </div>
        {move || (foot().is_some() || is_wide()).then(|| view! { <p class="foot"><span>{is_wide().then_some("Scroll sideways for more columns")}</span>{foot()}</p> })}
    }
    .into_any()
}
