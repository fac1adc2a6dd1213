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

impl Fault {
    pub fn random(random: &mut Rng, file: File) -> Fault {
        // Mostly around the times that the protocols turn on, and sometimes far beyond.
        let longest = [2_000, 20_000, 20_000, 90_000][random.usize(..4)];
        let time = Duration::millis(random.i64(250..longest));
        let brief = time.min(Duration::seconds(20));
        const YEAR: i64 = 365 * 24 * 3600;
        match random.u8(..19) {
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
            15 => Fault::Edit(File {
                is_renamed: random.bool(),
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
