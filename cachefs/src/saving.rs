//! For `#[serde(with)]`: values of a filesystem that serde's own forms refuse or bloat.

/// A name or path, which need not be UTF-8.
pub mod name {
    use std::ffi::{OsStr, OsString};
    use std::os::unix::ffi::{OsStrExt, OsStringExt};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(name: &impl AsRef<OsStr>, out: S) -> Result<S::Ok, S::Error> {
        match name.as_ref().to_str() {
            Some(text) => text.serialize(out),
            None => name.as_ref().as_bytes().serialize(out),
        }
    }

    pub fn deserialize<'a, D: Deserializer<'a>, T: From<OsString>>(from: D) -> Result<T, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Name {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(T::from(match Name::deserialize(from)? {
            Name::Text(text) => text.into(),
            Name::Bytes(bytes) => OsString::from_vec(bytes),
        }))
    }
}

/// A time, which may be before 1970.
pub mod time {
    use std::time::{Duration, SystemTime, UNIX_EPOCH};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(time: &SystemTime, out: S) -> Result<S::Ok, S::Error> {
        let since = time.duration_since(UNIX_EPOCH);
        let (is_before, span) = (since.is_err(), since.unwrap_or_else(|before| before.duration()));
        (is_before, span.as_secs(), span.subsec_nanos()).serialize(out)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<SystemTime, D::Error> {
        let (is_before, seconds, nanos) = Deserialize::deserialize(from)?;
        let span = Duration::new(seconds, nanos);
        Ok(if is_before { UNIX_EPOCH - span } else { UNIX_EPOCH + span })
    }
}
