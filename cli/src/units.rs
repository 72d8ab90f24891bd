//! Values as people write them. Each error completes "invalid value 'X' for '--flag': ".

use std::path::PathBuf;
use std::time::Duration;

use memloop_cachefs::MOST_DISKS;
use memloop_net::client::Contact;
use memloop_net::listen::Listen;

const KIB: u64 = 1 << 10;
const LARGEST_SIZE: u64 = 1 << 50;
const LONGEST_TIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// `4g` and `4GiB` are binary, as in Hadoop; `4GB` is decimal.
pub fn size(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let bare_prefix = text.ends_with(|c: char| "kmgtp".contains(c.to_ascii_lowercase()));
    let spelt_out = if bare_prefix { format!("{text}iB") } else { text.to_owned() };
    match spelt_out.parse::<bytesize::ByteSize>().map(|size| size.0) {
        Ok(bytes) if bytes > LARGEST_SIZE => Err("the largest size is 1PiB".into()),
        Ok(bytes) if bytes == 0 || bytes >= 4 * KIB => Ok(bytes),
        Ok(_) => Err("it is under 4KiB; is the unit missing?".into()),
        Err(_) => Err("write a size such as 512MiB, 4g or 50GB".into()),
    }
}

/// Each cache disk's directory and limit. `None` stands for `--cache-dir`.
#[derive(Clone, Debug, PartialEq)]
pub struct Disks(pub Vec<(Option<PathBuf>, u64)>);

pub fn disks(text: &str) -> Result<Disks, String> {
    if !text.contains(['=', '/']) {
        return Ok(Disks(vec![(None, size(text)?)]));
    }
    let mut disks = Vec::new();
    for one in text.split(',') {
        let (directory, limit) = match one.rsplit_once('=') {
            Some((directory, limit)) => (Some(PathBuf::from(directory.trim())), limit),
            None if one.contains('/') => {
                return Err(format!("write '{one}' with its limit, as DIR=SIZE"));
            }
            None => (None, one),
        };
        let limit = size(limit).map_err(|why| format!("in '{one}', {why}"))?;
        if directory.as_ref().is_some_and(|directory| directory.is_relative()) {
            return Err(format!("in '{one}', write the directory from the root"));
        } else if disks.iter().any(|(known, _)| *known == directory) {
            return Err(format!("'{one}' is for a disk that has a size already"));
        }
        disks.push((directory, limit));
        if disks.iter().filter(|(directory, _)| directory.is_some()).count() >= MOST_DISKS {
            return Err(format!("the most is {} disks beside --cache-dir", MOST_DISKS - 1));
        }
    }
    Ok(Disks(disks))
}

pub fn rate(text: &str) -> Result<u64, String> {
    let bytes = size(text.trim().trim_end_matches("/s"))?;
    Some(bytes).filter(|&bytes| bytes > 0).ok_or("a rate of 0 would fetch nothing".into())
}

pub fn lifetime(text: &str) -> Result<Duration, String> {
    time_from(Duration::from_secs(1), text)
}

pub fn log_limit(text: &str) -> Result<u64, String> {
    let valid = Some(size(text)?).filter(|limit| (1 << 20..=1 << 40).contains(limit));
    valid.ok_or_else(|| "write a size from 1MiB to 1TiB".into())
}

pub fn block_size(text: &str) -> Result<u64, String> {
    let fits = |bytes: &u64| (KIB * KIB..=1 << 31).contains(bytes) && bytes.is_multiple_of(4 * KIB);
    Some(size(text)?).filter(fits).ok_or("write a multiple of 4KiB from 1MiB to 2GiB".into())
}

pub fn share(text: &str) -> Result<f64, String> {
    let share = text.trim().parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("write a number from 0 to 1, such as 0.5".into())
}

pub fn time(text: &str) -> Result<Duration, String> {
    let parse = |text: &str| {
        humantime::parse_duration(text.trim()).ok().filter(|time| *time <= LONGEST_TIME)
    };
    // Each number with its unit first, since the library panics on a sum of exactly 2^64 s.
    let is_one_term = |a: &u8, b: &u8| !a.is_ascii_alphabetic() || b.is_ascii_alphabetic();
    let mut terms = text.trim().as_bytes().chunk_by(is_one_term).flat_map(str::from_utf8);
    let time = terms.all(|term| parse(term).is_some()).then(|| parse(text)).flatten();
    time.ok_or("write a time with its unit, such as 0s, 500ms or 10m, up to 10 years".into())
}

fn time_from(least: Duration, text: &str) -> Result<Duration, String> {
    Some(time(text)?).filter(|time| *time >= least).ok_or(format!("the least is {least:?}"))
}

pub fn positive_time(text: &str) -> Result<Duration, String> {
    time_from(Duration::from_millis(100), text)
}

pub fn node_timeout(text: &str) -> Result<Duration, String> {
    time_from(Duration::from_secs(2), text)
}

pub fn interval(text: &str) -> Result<Duration, String> {
    let most = Duration::from_secs(5);
    Some(positive_time(text)?).filter(|time| *time <= most).ok_or(format!("the most is {most:?}"))
}

/// YARN's application id, from that or from MapReduce's job id.
pub fn job(text: &str) -> Result<String, String> {
    match text.trim().split_once('_') {
        Some(("job" | "application", numbers)) => Ok(format!("application_{numbers}")),
        _ => {
            Err("write an id such as job_1700000000000_0001 or application_1700000000000_0001"
                .into())
        }
    }
}

pub fn application(text: &str) -> Result<String, String> {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let numbers = text.trim().strip_prefix("application_").and_then(|rest| rest.split_once('_'));
    match numbers {
        Some((cluster, number)) if is_number(cluster) && is_number(number) => {
            Ok(text.trim().to_owned())
        }
        _ => Err("write an id such as application_1700000000000_0001".into()),
    }
}

pub fn address(text: &str) -> Result<String, String> {
    let text = text.trim();
    Contact::new(text, None).map(|_| text.to_owned()).map_err(|_| "write HOST:PORT".into())
}

pub fn listen(text: &str) -> Result<Listen, String> {
    Listen::resolve(&address(text)?).map_err(|error| error.to_string())
}

pub fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_unless_spelt_as_decimal() {
        for binary in ["4g", "4G", "4GiB", "4 GiB", "4gib", " 4096m ", "4294967296"] {
            assert_eq!(size(binary), Ok(4 << 30), "{binary}");
        }
        assert_eq!(size("4GB"), Ok(4_000_000_000));
        assert_eq!(size("1.5k0").ok(), None);
        assert_eq!(size("0.5g"), Ok(1 << 29));
        assert_eq!(size("0"), Ok(0));
    }

    proptest::proptest! {
        #[test]
        fn a_size_is_never_guessed(text in "[0-9.,e+ -]{0,5}[kmgKMG]?(i?[bB])?") {
            if let Ok(bytes) = size(&text) {
                let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len()));
                let unit = unit.to_lowercase();
                let power = "kmgtpe".find(unit.chars().next().unwrap_or('b')).map_or(0, |at| at as i32 + 1);
                let base: f64 = if unit.len() == 2 { 1000.0 } else { 1024.0 };
                let meant = number.trim().parse::<f64>().unwrap() * base.powi(power);
                assert!((bytes as f64 - meant).abs() <= 1.0, "{text}");
            }
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for bad in ["", "g", "4", "-1g", "4 gigs", "1,5g", "NaN", "1e30", "99999999999999999999p"] {
            assert!(size(bad).is_err(), "{bad}");
        }
        for bad in ["1.1", "-0.1", "NaN", "50%"] {
            assert!(share(bad).is_err(), "{bad}");
        }
        for bad in ["", "5", "999years", "18446744073709551615s 1000ms"] {
            assert!(time(bad).is_err(), "{bad}");
        }
        assert_eq!(time(" 1h 2min3s 4µs "), Ok(Duration::new(3723, 4000)));
    }
}
