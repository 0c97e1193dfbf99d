//! A table whose cells are made on demand, so that sorting 100,000 rows builds one column and a window builds a screenful.

use std::ops::Range;

use crate::fold::row_hash;
use crate::{Cell, Column, ColumnKind, Folds, Link, Row, Sort, Syntax, Table, View, parameter};

type Getter<'a, T> = Box<dyn Fn(usize) -> T + 'a>;

pub struct TableBuilder<'a> {
    len: usize,
    table: Table,
    cells: Vec<Getter<'a, Cell>>,
    link: Getter<'a, Link>,
    depth: Getter<'a, u16>,
    marked: Getter<'a, bool>,
    line: Getter<'a, Option<u32>>,
    folds: bool,
    has_depths: bool,
    /// See [`TableBuilder::ranked_by`]. Each with its column.
    leaders: Vec<(usize, Getter<'a, Vec<usize>>)>,
}

impl<'a> TableBuilder<'a> {
    /// A table of `len` rows in a fixed order. Every closure gets a row's number.
    pub fn new(len: usize) -> Self {
        Self {
            len,
            table: Table::default(),
            cells: Vec::new(),
            link: Box::new(|_| Link::default()),
            depth: Box::new(|_| 0),
            marked: Box::new(|_| false),
            line: Box::new(|_| None),
            folds: true,
            has_depths: false,
            leaders: Vec::new(),
        }
    }

    /// The rows that a stored table holds, to sort and search again.
    pub fn of(table: &'a Table) -> Self {
        let cell = |column: usize| -> Getter<'a, Cell> {
            Box::new(move |row| {
                table.rows[row]
                    .cells
                    .get(column)
                    .cloned()
                    .unwrap_or_default()
            })
        };
        let shift = |row: u32| row.checked_sub(table.first);
        let arrows = table
            .arrows
            .iter()
            .filter_map(|&(from, to)| shift(from).zip(shift(to)))
            .collect();
        Self {
            folds: true,
            has_depths: true,
            leaders: Vec::new(),
            len: table.rows.len(),
            table: Table {
                columns: table.columns.clone(),
                rows: Vec::new(),
                focus: shift(table.focus).unwrap_or(0),
                arrows,
                heat: (table
                    .heat
                    .iter()
                    .filter_map(|&(row, heat)| Some((shift(row)?, heat))))
                .collect(),
                ..*table
            },
            cells: (0..table.columns.len()).map(cell).collect(),
            link: Box::new(|row| table.rows[row].link.clone()),
            depth: Box::new(|row| table.rows[row].depth),
            marked: Box::new(|row| table.rows[row].marked),
            line: Box::new(|row| table.rows[row].line),
        }
    }

    fn column<T: Into<Cell>>(
        mut self,
        title: &str,
        unit: &str,
        kind: ColumnKind,
        cell: impl Fn(usize) -> T + 'a,
    ) -> Self {
        self.table.columns.push(Column {
            title: title.to_owned(),
            unit: unit.to_owned(),
            help: String::new(),
            kind,
            syntax: None,
            hue: None,
        });
        self.cells.push(Box::new(move |row| cell(row).into()));
        self
    }

    #[must_use]
    pub fn text<T: Into<Cell>>(self, title: &str, cell: impl Fn(usize) -> T + 'a) -> Self {
        self.column(title, "", ColumnKind::Text, cell)
    }

    #[must_use]
    pub fn code<T: Into<Cell>>(self, title: &str, cell: impl Fn(usize) -> T + 'a) -> Self {
        self.column(title, "", ColumnKind::Code, cell)
    }

    #[must_use]
    pub fn number<T: Into<Cell>>(
        self,
        title: &str,
        unit: &str,
        cell: impl Fn(usize) -> T + 'a,
    ) -> Self {
        self.column(title, unit, ColumnKind::Number, cell)
    }

    /// Explains the last column on hover.
    #[must_use]
    pub fn help(mut self, help: &str) -> Self {
        if let Some(column) = self.table.columns.last_mut() {
            column.help = help.to_owned();
        }
        self
    }

    /// Gives the last column a quick way to so many of its largest rows, in their order. It may find fewer.
    #[must_use]
    pub fn ranked_by(mut self, largest: impl Fn(usize) -> Vec<usize> + 'a) -> Self {
        let column = self.cells.len().saturating_sub(1);
        self.leaders.push((column, Box::new(largest)));
        self
    }

    /// Gives the rates of the last column their own colour.
    #[must_use]
    pub fn shaded(mut self, hue: Option<crate::Hue>) -> Self {
        if let Some(column) = self.table.columns.last_mut() {
            column.hue = hue;
        }
        self
    }

    /// Takes the last column back unless `keep`.
    #[must_use]
    pub fn only_if(mut self, keep: bool) -> Self {
        if !keep {
            self.table.columns.pop();
            self.cells.pop();
            self.leaders.retain(|it| it.0 < self.cells.len());
        }
        self
    }

    /// Makes the table sortable, at first by the last column: numbers descending, text ascending.
    #[must_use]
    pub fn sorted(mut self) -> Self {
        let descending = self
            .table
            .columns
            .last()
            .is_some_and(|column| column.kind == ColumnKind::Number);
        self.table.sort = Some(Sort {
            column: self.cells.len().saturating_sub(1) as u16,
            descending,
        });
        self
    }

    /// Like [`TableBuilder::sorted`], with the least number first.
    #[must_use]
    pub fn sorted_ascending(self) -> Self {
        let mut builder = self.sorted();
        builder.table.sort = builder.table.sort.map(|sort| Sort {
            descending: false,
            ..sort
        });
        builder
    }

    #[must_use]
    pub fn searchable(mut self) -> Self {
        self.table.searchable = true;
        self
    }

    #[must_use]
    pub fn link(self, link: impl Fn(usize) -> Link + 'a) -> Self {
        Self {
            link: Box::new(link),
            ..self
        }
    }

    #[must_use]
    pub fn depth(self, depth: impl Fn(usize) -> u16 + 'a) -> Self {
        Self {
            depth: Box::new(depth),
            has_depths: true,
            ..self
        }
    }

    /// Depths only indent. Folding would ask for rows outside the window.
    #[must_use]
    pub fn without_folds(self) -> Self {
        Self {
            folds: false,
            ..self
        }
    }

    #[must_use]
    pub fn marked(self, marked: impl Fn(usize) -> bool + 'a) -> Self {
        Self {
            marked: Box::new(marked),
            ..self
        }
    }

    /// The row to scroll to, in a table of fixed order.
    #[must_use]
    pub fn focus(mut self, row: usize) -> Self {
        self.table.focus = row as u32;
        self
    }

    /// Branch arrows from row to row, in a table of fixed order.
    #[must_use]
    pub fn arrows(mut self, arrows: Vec<(u32, u32)>) -> Self {
        self.table.arrows = arrows;
        self
    }

    /// Makes the last column a listing's code. `line` is each row's source line; see [`Table::heat`] for `heat`.
    #[must_use]
    pub fn listing(
        mut self,
        syntax: Syntax,
        line: impl Fn(usize) -> Option<u32> + 'a,
        heat: Vec<(u32, u8)>,
    ) -> Self {
        if let Some(column) = self.table.columns.last_mut() {
            column.syntax = Some(syntax);
        }
        (self.line, self.table.heat) = (Box::new(line), heat);
        self
    }

    pub fn row_count(&self) -> usize {
        self.len
    }

    pub fn focused_row(&self) -> usize {
        self.table.focus as usize
    }

    /// The view's `sort.ID` is a column's title, with `-` before it for descending order.
    fn sort(&self, id: &str, view: &View) -> Option<Sort> {
        let default = self.table.sort?;
        let chosen = view.get(parameter::SORT.of(id)).and_then(|value| {
            let title = value.strip_prefix('-');
            let column = self
                .table
                .columns
                .iter()
                .position(|column| column.title == title.unwrap_or(value))?;
            Some(Sort {
                column: column as u16,
                descending: title.is_some(),
            })
        });
        chosen.or(Some(default))
    }

    /// The rows that pass the view's search and are not folded away, in its order; `None` when that is all rows as they are.
    pub fn order(&self, id: &str, view: &View) -> Option<Vec<u32>> {
        let (order, folds) = (self.searched_and_sorted(id, view), Folds::of(view, id));
        if folds.is_empty() || !self.can_fold(view) {
            return order;
        }
        let mut order = order.unwrap_or_else(|| (0..self.len as u32).collect());
        // The hashes of the rows above, as far down as they are unfolded.
        let mut open: Vec<(u16, u32)> = Vec::new();
        let mut folded_at = None;
        order.retain(|&row| {
            let (row, depth) = (row as usize, (self.depth)(row as usize));
            if folded_at.is_some_and(|folded| depth > folded) {
                return false;
            }
            open.truncate(open.partition_point(|above| above.0 < depth));
            folded_at = None;
            if self.has_children(row) {
                let hash = row_hash(open.last().map_or(0, |it| it.1), &self.name(row));
                open.push((depth, hash));
                folded_at = folds.has(hash).then_some(depth);
            }
            true
        });
        Some(order)
    }

    /// The order, unless the view's is by text or is narrowed by a search.
    pub fn order_by_number(&self, id: &str, view: &View) -> Option<Sort> {
        let (sort, is_searched) = (
            self.sort(id, view)?,
            self.table.searchable && view.get(parameter::SEARCH).is_some(),
        );
        let column = self.table.columns.get(usize::from(sort.column))?;
        (!is_searched && column.kind == ColumnKind::Number).then_some(sort)
    }

    /// The first `count` of [`Self::order`], found without sorting the rest. `None` unless the order has all rows,
    /// is flat, and begins with so many numbers.
    pub fn first_in_order(&self, id: &str, view: &View, count: usize) -> Option<Vec<u32>> {
        let sort = self.order_by_number(id, view).filter(|_| !self.is_tree())?;
        let column = usize::from(sort.column);
        let quick = self
            .leaders
            .iter()
            .find(|it| it.0 == column && sort.descending);
        if let Some(rows) = quick.map(|it| it.1(count)).filter(|it| it.len() == count) {
            return Some(rows.into_iter().map(|row| row as u32).collect());
        }
        let (mut best, mut limit) = (Vec::new(), None);
        for row in 0..self.len {
            let entry = self.cells[column](row)
                .value()
                .map(|value| ranked(value, row, sort));
            best.extend(entry.filter(|it| limit.is_none_or(|limit| by_rank(it, &limit).is_lt())));
            if best.len() > 2 * count {
                limit = Some(*best.select_nth_unstable_by(count, by_rank).1);
                best.truncate(count);
            }
        }
        best.sort_unstable_by(by_rank);
        Some(best.get(..count)?.iter().map(|entry| entry.1).collect())
    }

    fn is_tree(&self) -> bool {
        self.has_depths && (0..self.len).any(|row| (self.depth)(row) > 0)
    }

    /// A search shows all that it finds, and arrows need every row in its place.
    fn can_fold(&self, view: &View) -> bool {
        let is_searched = self.table.searchable && view.get(parameter::SEARCH).is_some();
        self.folds && !is_searched && self.table.arrows.is_empty()
    }

    fn name(&self, row: usize) -> String {
        self.cells
            .first()
            .map(|cell| cell(row).text())
            .unwrap_or_default()
    }

    fn has_children(&self, row: usize) -> bool {
        row + 1 < self.len && (self.depth)(row + 1) > (self.depth)(row)
    }

    fn hash(&self, row: usize) -> u32 {
        let (mut path, mut depth) = (vec![row], (self.depth)(row));
        for above in (0..row).rev() {
            if depth == 0 {
                break;
            } else if (self.depth)(above) < depth {
                depth = (self.depth)(above);
                path.push(above);
            }
        }
        path.iter()
            .rfold(0, |parent, &row| row_hash(parent, &self.name(row)))
    }

    fn searched_and_sorted(&self, id: &str, view: &View) -> Option<Vec<u32>> {
        let (search, sort) = (
            view.get(parameter::SEARCH)
                .filter(|_| self.table.searchable)
                .map(str::to_lowercase),
            self.sort(id, view),
        );
        if search.is_none() && sort.is_none() {
            return None;
        }
        let texts: Vec<_> = self
            .table
            .columns
            .iter()
            .zip(&self.cells)
            .filter(|(column, _)| column.kind != ColumnKind::Number)
            .collect();
        let found = |row: usize, word: &str| {
            texts
                .iter()
                .any(|(_, cell)| cell(row).text().to_lowercase().contains(word))
        };
        let passes = |row: usize| {
            search
                .iter()
                .flat_map(|search| search.split_whitespace())
                .all(|word| found(row, word))
        };
        let parents = self.parents().filter(|_| sort.is_some());
        let kept = parents
            .as_ref()
            .map(|parents| with_relatives(parents, passes));
        let rows = (0..self.len)
            .filter(|&row| kept.as_ref().map_or_else(|| passes(row), |kept| kept[row]));
        let Some((sort, cell)) =
            sort.and_then(|sort| Some((sort, self.cells.get(usize::from(sort.column))?)))
        else {
            return Some(rows.map(|row| row as u32).collect());
        };
        // Numbers sort as plain keys; only the rest need their cells compared.
        let (mut numbers, mut others) = (Vec::new(), Vec::new());
        for row in rows {
            let cell = cell(row);
            match cell.value() {
                Some(value) => numbers.push(ranked(value, row, sort)),
                None => others.push((cell, row as u32)),
            }
        }
        numbers.sort_unstable_by(by_rank);
        crate::order::sort_by(&mut others, |a, b| a.0.compare(&b.0, sort.descending));
        let order = numbers
            .into_iter()
            .map(|entry| entry.1)
            .chain(others.into_iter().map(|entry| entry.1))
            .collect();
        Some(match parents {
            Some(parents) => nested(&parents, order),
            None => order,
        })
    }

    /// If it is a tree, each row's parent: the last row before it that is less deep.
    fn parents(&self) -> Option<Vec<Option<u32>>> {
        let mut path: Vec<u32> = Vec::new();
        let parent = |row: usize| {
            path.truncate((self.depth)(row).into());
            let parent = path.last().copied();
            path.push(row as u32);
            parent
        };
        self.is_tree().then(|| (0..self.len).map(parent).collect())
    }

    /// The positions `window` of `order`.
    pub fn window(
        &self,
        id: &str,
        view: &View,
        order: Option<&[u32]>,
        window: Range<usize>,
    ) -> Table {
        let total = order.map_or(self.len, <[u32]>::len);
        let window = window.start.min(total)..window.end.min(total);
        let row = |row: usize| Row {
            cells: self.cells.iter().map(|cell| cell(row)).collect(),
            link: (self.link)(row),
            depth: (self.depth)(row),
            marked: (self.marked)(row),
            line: (self.line)(row),
            fold: (self.can_fold(view) && self.has_children(row)).then(|| self.hash(row)),
        };
        let rows = window
            .clone()
            .map(|at| row(order.map_or(at, |order| order[at] as usize)))
            .collect();
        Table {
            rows,
            first: window.start as u32,
            total: total as u32,
            sort: self.sort(id, view),
            ..self.table.clone()
        }
    }
}

fn ranked(value: f64, row: usize, sort: Sort) -> (f64, u32) {
    (if sort.descending { -value } else { value }, row as u32)
}

fn by_rank(a: &(f64, u32), b: &(f64, u32)) -> std::cmp::Ordering {
    a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))
}

/// The rows of a tree that pass, with all that is above and below them.
fn with_relatives(parents: &[Option<u32>], passes: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut kept = Vec::with_capacity(parents.len());
    for (row, parent) in parents.iter().enumerate() {
        kept.push(parent.is_some_and(|parent| kept[parent as usize]) || passes(row));
    }
    for (row, parent) in parents.iter().enumerate().rev() {
        if let Some(parent) = parent {
            kept[*parent as usize] |= kept[row];
        }
    }
    kept
}

/// Each row followed by its children, with siblings as they are in `order`.
fn nested(parents: &[Option<u32>], mut order: Vec<u32>) -> Vec<u32> {
    crate::order::sort_by_key(&mut order, |&row| parents[row as usize]);
    let children = |parent: Option<u32>| {
        let rest = &order[order.partition_point(|&row| parents[row as usize] < parent)..];
        rest[..rest.partition_point(|&row| parents[row as usize] == parent)]
            .iter()
            .rev()
    };
    let (mut rows, mut pending) = (
        Vec::with_capacity(order.len()),
        Vec::from_iter(children(None)),
    );
    while let Some(&row) = pending.pop() {
        rows.push(row);
        pending.extend(children(Some(row)));
    }
    rows
}
