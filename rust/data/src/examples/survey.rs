//! Learns which features records have, in time and memory linear in the input.

use std::num::NonZeroUsize;
use std::ops::Range;

use tfproto_core::interrupt::Ticker;

use super::names::{Key, Names, Order};
use super::scan::{self, BLANK, Cell, Kind};
use super::{Dtype, Reading, Types};
use crate::{Batch, Cause, Error, Place, Result, Source};

#[derive(Default)]
pub struct Survey {
    pub records: u64,
    /// The features, and then the feature lists.
    sections: [Section; 2],
    /// The first record, if it has content and yet no features.
    stranger: Option<Place>,
}

#[derive(Default)]
struct Section {
    names: Names,
    order: Order,
    stats: Vec<Stats>,
}

#[derive(Clone)]
pub struct Stats {
    pub name: String,
    pub is_list: bool,
    /// The kind and the first record to have it, unless the feature never has one.
    pub dtype: Option<(Dtype, Place)>,
    /// How many records have the feature with a kind, or have the feature list.
    pub present: u64,
    /// The fewest and the most values in one of those records, or in a step. The first is the
    /// greater until there has been one.
    pub fewest: u32,
    pub most: u32,
    /// Whether a valid record has had the name.
    is_seen: bool,
    /// The last scan that met the name.
    stamp: u64,
}

impl Survey {
    /// Surveys every record.
    pub fn of(types: Types, source: Source, threads: Option<NonZeroUsize>) -> Result<Self> {
        let mut total = Self::default();
        let survey = |batch: &Batch, _| Self::of_rows(types, batch, 0..batch.records.len());
        source.for_each(threads, survey, |part| total.merge(&part))?;
        total.confirm_type()?;
        Ok(total)
    }

    /// Most messages of other types pass for Examples that have only unknown fields.
    pub fn confirm_type(&self) -> Result<()> {
        let Some(place) = self.stranger.clone().filter(|_| self.stats().next().is_none()) else {
            return Ok(());
        };
        Err(stranger(place))
    }

    pub fn of_rows(types: Types, batch: &Batch, rows: Range<usize>) -> Result<Self> {
        let mut survey = Self { records: rows.len() as u64, ..Self::default() };
        let (mut found, mut ticker) = (Vec::new(), Ticker::default());
        for row in rows {
            let (mut record, rewritten) = (batch.records[row], &mut Vec::new());
            let stamp = 2 * row as u64 + 1;
            if survey.scan(record, stamp, &mut found).is_none() {
                *rewritten = types.rewrite(Reading::Either, batch, row)?;
                record = rewritten;
                survey.scan(record, stamp + 1, &mut found).ok_or(tfproto_core::Error::TooLarge)?;
            }
            if row == 0 && found.is_empty() && batch.records[0].len() > BLANK {
                survey.stranger = Some(batch.place(row));
            }
            for &(at, cell) in &found {
                let stats = &mut survey.sections[usize::from(cell.kind == Kind::Steps)].stats[at];
                stats.is_seen = true;
                stats.present += u64::from(cell.kind != Kind::Unset);
                match cell.kind {
                    Kind::Steps => {
                        cell.steps(record).try_for_each(|step| stats.add(step, batch, row))?;
                    }
                    Kind::Values(_) => stats.add(cell, batch, row)?,
                    _ => {}
                }
            }
            ticker.tick(record.len())?;
        }
        Ok(survey)
    }

    /// Lists a record's counted cells. Nothing is tallied until the whole record proves usual.
    fn scan(&mut self, record: &[u8], stamp: u64, found: &mut Vec<(usize, Cell)>) -> Option<()> {
        found.clear();
        self.sections.iter_mut().for_each(|section| section.order.start_record(&section.names));
        scan::features(record, Reading::Either, |name, cell| {
            let is_list = cell.kind == Kind::Steps;
            let section = &mut self.sections[usize::from(is_list)];
            let at = section.find_or_add(name, is_list)?;
            found.push((at, cell.counted(record)?));
            (std::mem::replace(&mut section.stats[at].stamp, stamp) != stamp).then_some(())
        })
    }

    /// Adds the survey of later records.
    pub fn merge(&mut self, later: &Self) -> Result<()> {
        if self.records == 0 {
            self.stranger.clone_from(&later.stranger);
        }
        self.records += later.records;
        let mut ticker = Ticker::default();
        for theirs in later.stats() {
            ticker.tick(theirs.name.len())?;
            let section = &mut self.sections[usize::from(theirs.is_list)];
            let Some(at) = section.find_or_add(Key::new(theirs.name.as_bytes()), theirs.is_list)
            else {
                continue;
            };
            let mine = &mut section.stats[at];
            if let Some((dtype, place)) = &theirs.dtype {
                mine.expect(*dtype, || place.clone())?;
            }
            mine.is_seen = true;
            mine.present += theirs.present;
            (mine.fewest, mine.most) = (mine.fewest.min(theirs.fewest), mine.most.max(theirs.most));
        }
        Ok(())
    }

    fn stats(&self) -> impl Iterator<Item = &Stats> {
        self.sections.iter().flat_map(|section| &section.stats).filter(|stats| stats.is_seen)
    }

    /// At least the number of features and feature lists.
    pub fn width(&self) -> usize {
        self.sections.iter().map(|section| section.stats.len()).sum()
    }

    /// The features by name, and then the feature lists by name.
    pub fn sorted(&self) -> Vec<&Stats> {
        let mut stats: Vec<_> = self.stats().collect();
        stats.sort_unstable_by_key(|stats| (stats.is_list, &stats.name));
        stats
    }
}

impl Section {
    /// Gives `None` for a name that is not UTF-8.
    #[inline(always)]
    fn find_or_add(&mut self, name: Key, is_list: bool) -> Option<usize> {
        self.names.find(name, &mut self.order).or_else(|| self.add(name, is_list))
    }

    #[cold]
    fn add(&mut self, name: Key, is_list: bool) -> Option<usize> {
        self.stats.push(Stats {
            name: str::from_utf8(name.bytes).ok()?.into(),
            is_list,
            dtype: None,
            present: 0,
            fewest: u32::MAX,
            most: 0,
            is_seen: false,
            stamp: 0,
        });
        Some(self.names.add(name))
    }
}

impl Stats {
    #[inline]
    fn add(&mut self, cell: Cell, batch: &Batch, row: usize) -> Result<()> {
        (self.fewest, self.most) = (self.fewest.min(cell.count), self.most.max(cell.count));
        match cell.kind {
            Kind::Values(dtype) => self.expect(dtype, || batch.place(row)),
            _ => Ok(()),
        }
    }

    #[inline]
    fn expect(&mut self, dtype: Dtype, place: impl Fn() -> Place) -> Result<()> {
        match self.dtype.get_or_insert_with(|| (dtype, place())) {
            (known, _) if *known == dtype => Ok(()),
            (known, first) => Err(clash(&self.name, (dtype, place()), (*known, first))),
        }
    }
}

#[cold]
pub(super) fn stranger(place: Place) -> Error {
    let reason = "it has only fields that an Example lacks, so the records are of another type";
    place.error(Cause::OtherType(reason.into()))
}

#[cold]
fn clash(name: &str, (dtype, place): (Dtype, Place), (known, first): (Dtype, &Place)) -> Error {
    let reason = format!("is {} here, but {} in {first}", dtype.name(), known.name());
    place.error(Cause::Feature(name.into(), reason))
}
