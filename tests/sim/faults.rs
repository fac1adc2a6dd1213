//! What goes wrong, and the ordinary changes that come with it.

use fastrand::Rng;
use trimtab::time::Duration;

use crate::policies::File;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Of one replica, each for a time.
    Kill(Duration),
    Stop(Duration),
    Freeze(Duration),
    /// Like a freeze, but the monotonic clock stands still too.
    Sleep(Duration),
    CutOff(Duration),
    FullDisk(Duration),
    HungDisk(Duration),
    SlowStream(Duration),
    /// By so many seconds.
    WrongClock(i64, Duration),
    ClusterDown(Duration),
    ReceiversDown(Duration),
    Edit(File),
    /// An edit that is undone after a time.
    BadEdit(File, Duration),
    Pause(bool),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outage {
    None,
    One,
    All,
}

impl Fault {
    /// For how long it lasts.
    pub fn length(self) -> Duration {
        match self {
            Fault::Kill(time)
            | Fault::Stop(time)
            | Fault::Freeze(time)
            | Fault::Sleep(time)
            | Fault::CutOff(time)
            | Fault::FullDisk(time)
            | Fault::HungDisk(time)
            | Fault::SlowStream(time)
            | Fault::WrongClock(_, time)
            | Fault::ClusterDown(time)
            | Fault::ReceiversDown(time)
            | Fault::BadEdit(_, time) => time,
            Fault::Edit(_) | Fault::Pause(_) => Duration::ZERO,
        }
    }

    /// Whether it can keep the replica that it strikes, or all of them, from renewing tickets.
    pub fn outage(self) -> Outage {
        match self {
            Fault::ClusterDown(_) => Outage::All,
            Fault::Kill(_)
            | Fault::Stop(_)
            | Fault::Freeze(_)
            | Fault::Sleep(_)
            | Fault::CutOff(_)
            | Fault::FullDisk(_)
            | Fault::HungDisk(_)
            | Fault::SlowStream(_)
            | Fault::WrongClock(..) => Outage::One,
            Fault::ReceiversDown(_) | Fault::Edit(_) | Fault::BadEdit(..) | Fault::Pause(_) => Outage::None,
        }
    }

    pub fn random(random: &mut Rng, file: File) -> Fault {
        // Mostly around the times that the protocols turn on, and sometimes far beyond.
        let longest = [2_000, 20_000, 20_000, 90_000][random.usize(..4)];
        let time = Duration::millis(random.i64(250..longest));
        let brief = time.min(Duration::seconds(20));
        const YEAR: i64 = 365 * 24 * 3600;
        match random.u8(..20) {
            0..3 => Fault::Kill(time),
            3..5 => Fault::Stop(time),
            5 => Fault::Freeze(time),
            6 => Fault::Sleep(time + Duration::seconds(10)),
            7 => Fault::CutOff(time),
            8 => Fault::FullDisk(time),
            9 => Fault::HungDisk(time),
            10 => Fault::SlowStream(brief),
            11..13 => Fault::WrongClock([YEAR, -YEAR, 90, -90, -20][random.usize(..5)], time.times(2.0)),
            13 => Fault::ClusterDown(time),
            14 => Fault::ReceiversDown(time),
            15 | 19 => Fault::Edit(File {
                is_renamed: random.bool(),
                has_both_names: random.u8(..3) == 0,
                is_by_zone: random.u8(..3) == 0,
                is_workload_renamed: random.u8(..3) == 0,
                is_split: random.bool(),
                has_second_receiver: random.bool(),
                ..file
            }),
            16 => Fault::BadEdit(File { cut: Some(random.usize(..File::LINES)), ..file }, brief),
            17 => Fault::BadEdit(File { has_typo: true, ..file }, time),
            _ => Fault::Pause(random.u8(..3) == 0),
        }
    }
}
