//! A timeline's numbers as one list. Between worker and page, each number of a message costs a call into the browser.

use crate::Timeline;

trait Column {
    fn take(&mut self, all: &mut Vec<f64>);

    fn put(&mut self, numbers: &[f64]);
}

macro_rules! columns {
    ($($number:ty),*) => {$(
        impl Column for Vec<$number> {
            fn take(&mut self, all: &mut Vec<f64>) {
                all.push(self.len() as f64);
                all.extend(self.drain(..).map(f64::from));
            }

            fn put(&mut self, numbers: &[f64]) {
                self.extend(numbers.iter().map(|&it| it as $number));
            }
        }
    )*};
}
columns!(u8, u32, f32, f64);

impl Timeline {
    fn each_column(&mut self, visit: &mut dyn FnMut(&mut dyn Column)) {
        for track in &mut self.tracks {
            visit(&mut track.series.sums);
            visit(&mut track.series.counts);
            visit(&mut track.series.events);
            let own = [
                &mut track.leaders,
                &mut track.selected,
                &mut track.selected_leaders,
            ];
            let shares = track.shares.iter_mut().chain(&mut track.selected_shares);
            own.into_iter().chain(shares).for_each(|it| visit(it));
        }
    }

    /// Empties the tracks' lists of numbers into one.
    pub fn take_numbers(&mut self) -> Vec<f64> {
        let mut all = Vec::new();
        self.each_column(&mut |column| column.take(&mut all));
        all
    }

    /// Undoes [`Self::take_numbers`]. `next` gives so many more of them, so that the page never holds all twice.
    pub fn put_numbers(&mut self, mut next: impl FnMut(u32) -> Vec<f64>) {
        self.each_column(&mut |column| {
            let len = next(1).first().map_or(0, |&len| len as u32);
            column.put(&next(len));
        });
    }
}

#[cfg(test)]
mod tests {
    use crate::{Series, Timeline, Track};

    #[test]
    fn the_numbers_come_back() {
        let track = Track {
            series: Series {
                sums: vec![0.1, 1e300],
                counts: vec![0, u32::MAX],
                events: vec![0.3],
                ..Series::default()
            },
            leaders: vec![1, 2],
            shares: vec![vec![], vec![100, 7]],
            ..Track::default()
        };
        let whole = Timeline {
            tracks: vec![track.clone(), Track::default(), track],
            ..Timeline::default()
        };
        let mut sent = whole.clone();
        let mut numbers = sent.take_numbers();
        assert!(sent.tracks.iter().all(|it| it.series.sums.is_empty()));
        sent.put_numbers(|len| numbers.drain(..len as usize).collect());
        assert_eq!(sent, whole);
    }
}
