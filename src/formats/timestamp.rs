//! Times as people and their tools write them. Nothing ambiguous is guessed.

use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

use super::quoted;
use crate::time::Time;

/// Unix times from here on are milliseconds: as seconds they would be after the year 5000.
const FIRST_MILLISECONDS: f64 = 1e11;

const DATES: [&str; 7] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
const CLOCKS: [&str; 7] = [" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ", %H:%M:%S", ", %I:%M:%S %p", ""];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum DateOrder {
    /// Day first: 31/01/2026
    Dmy,
    /// Month first: 01/31/2026
    Mdy,
}

#[derive(Clone, Debug)]
pub struct TimeReader {
    /// For times that name no zone.
    pub zone: TimeZone,
    pub order: Option<DateOrder>,
}

impl Default for TimeReader {
    fn default() -> TimeReader {
        TimeReader { zone: TimeZone::UTC, order: None }
    }
}

impl DateOrder {
    /// The order that this date must be in, if only one fits.
    pub fn shown_by(text: &str) -> Option<DateOrder> {
        match (DateOrder::Dmy.read(text), DateOrder::Mdy.read(text)) {
            (Some(_), None) => Some(DateOrder::Dmy),
            (None, Some(_)) => Some(DateOrder::Mdy),
            _ => None,
        }
    }

    fn read(self, text: &str) -> Option<DateTime> {
        by_pattern(if self == DateOrder::Dmy { &["%d/%m/%Y", "%d-%m-%Y"] } else { &["%m/%d/%Y", "%m-%d-%Y"] }, text)
    }
}

fn by_pattern(dates: &[&str], text: &str) -> Option<DateTime> {
    let patterns = dates.iter().flat_map(|date| CLOCKS.iter().map(move |clock| format!("{date}{clock}")));
    // A year of two digits would be read as ancient history.
    patterns
        .filter_map(|pattern| strtime::parse(pattern, text).ok()?.to_datetime().ok())
        .find(|civil| civil.year() >= 1000)
}

impl TimeReader {
    pub fn read(&self, text: &str) -> Result<Time, String> {
        let text = text.trim();
        if let Ok(number) = text.parse::<f64>() {
            return match number.abs() {
                ..FIRST_MILLISECONDS => Ok(Time::from_seconds(number)),
                ..1e14 => Ok(Time::from_micros((number * 1e3).round() as i64)),
                _ => Err(format!("{} is not a time in Unix seconds or milliseconds", quoted(text))),
            };
        }
        let closed_up = text
            .rsplit_once(' ')
            .filter(|(_, offset)| offset.starts_with(['+', '-']))
            .map(|(time, offset)| format!("{time}{offset}"));
        if let Ok(timestamp) = closed_up.as_deref().unwrap_or(text).parse::<jiff::Timestamp>() {
            return Ok(timestamp.into());
        }
        let in_utc = [" UTC", " GMT"].iter().find_map(|zone| text.strip_suffix(zone));
        let civil = self.civil(in_utc.unwrap_or(text))?;
        let zone = if in_utc.is_some() { &TimeZone::UTC } else { &self.zone };
        zone.to_ambiguous_timestamp(civil).unambiguous().map(Time::from).map_err(|_| {
            format!(
                "{} is ambiguous: the clocks changed then in this time zone; export the times in UTC or with offsets",
                quoted(text)
            )
        })
    }

    /// Also takes `now`, how long ago (`14d`), and the latest time of day that has passed (`03:12`).
    pub fn read_relative(&self, text: &str, now: Time) -> Result<Time, String> {
        let text = text.trim();
        let ago = text.trim_start_matches('-').trim_end_matches("ago").trim();
        let is_clock = text.find(':').is_some_and(|colon| colon <= 2);
        if let Some(clock) = format!("{text:0>5}").parse::<jiff::civil::Time>().ok().filter(|_| is_clock) {
            let today = self.zone.to_datetime(now.timestamp()).date();
            let on = |day: jiff::civil::Date| self.zone.to_timestamp(day.to_datetime(clock)).ok().map(Time::from);
            return on(today)
                .filter(|&time| time <= now)
                .or_else(|| on(today.yesterday().ok()?))
                .ok_or_else(|| "that is no time".into());
        }
        match ago.parse::<crate::time::Duration>() {
            Ok(ago) if text != "0" => Ok(now - ago),
            _ if text == "now" => Ok(now),
            _ => self.read(text),
        }
    }

    fn civil(&self, text: &str) -> Result<DateTime, String> {
        if let Some(civil) = text.parse().ok().or_else(|| by_pattern(&DATES, text)) {
            return Ok(civil);
        }
        match self.order.map_or([DateOrder::Dmy, DateOrder::Mdy], |order| [order; 2]).map(|order| order.read(text)) {
            [Some(day_first), Some(month_first)] if day_first != month_first => Err(format!(
                "the date {} is ambiguous: {} or {}? Give --date-order dmy or mdy, or write it as YYYY-MM-DD",
                quoted(text),
                day_first.strftime("%-d %B"),
                month_first.strftime("%-d %B"),
            )),
            [Some(civil), _] | [_, Some(civil)] => Ok(civil),
            _ => Err(format!(
                "{} is not a time such as 2026-01-05T09:30:00Z, 2026-01-05 09:30 or Unix seconds",
                quoted(text)
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_plain_spelling_is_the_same_time() {
        for text in [
            "2026-01-25T09:30:00Z",
            "2026-01-25t10:30:00+01:00",
            "2026-01-25 10:30:00 +0100",
            "2026-01-25 09:30:00.0000000",
            "2026-01-25 9:30",
            "2026-01-25 09:30:00 UTC",
            "2026/01/25 09:30:00",
            "25.01.2026 09:30",
            "25/01/2026 09:30",
            "1/25/2026 9:30:00 AM",
            "25 Jan 2026 09:30",
            "1769333400",
            "1769333400000",
        ] {
            assert_eq!(
                TimeReader::default().read(text).map(|time| time.to_string()),
                Ok("2026-01-25T09:30:00Z".into()),
                "{text}"
            );
        }
    }

    #[test]
    fn nothing_is_guessed() {
        let berlin = TimeReader { zone: TimeZone::get("Europe/Berlin").unwrap(), order: None };
        assert!(berlin.read("03/04/2026").unwrap_err().contains("ambiguous: 3 April or 4 March?"));
        assert!(berlin.read("2026-10-25 02:30").unwrap_err().contains("clocks changed"));
        for text in ["25/01/26", "NaN", "1769333400000000000", "2026-02-30", ""] {
            assert!(berlin.read(text).unwrap_err().contains("is not a time"), "{text}");
        }
        let day_first = TimeReader { order: Some(DateOrder::Dmy), ..berlin };
        assert_eq!(day_first.read("03/04/2026").unwrap().to_string(), "2026-04-02T22:00:00Z");
    }
}
