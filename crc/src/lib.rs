//! `hdfs-native` checks every byte with the crate `crc`, which works from tables. This has that
//! crate's names, for the two checksums that HDFS knows, and hands the work to libraries that use the
//! processor's own instructions. Nothing else in the build may need the real one.

use std::marker::PhantomData;

pub struct Algorithm(fn(u32, &[u8]) -> u32);

/// Hadoop's `CRC32C`.
pub const CRC_32_ISCSI: Algorithm = Algorithm(crc32c::crc32c_append);

/// Hadoop's `CRC32`.
pub const CRC_32_ISO_HDLC: Algorithm = Algorithm(|so_far, bytes| {
    let mut hasher = crc32fast::Hasher::new_with_initial(so_far);
    hasher.update(bytes);
    hasher.finalize()
});

pub struct Table<const SLICES: usize>;

pub struct Crc<Width, Implementation>(&'static Algorithm, PhantomData<(Width, Implementation)>);

impl<Implementation> Crc<u32, Implementation> {
    pub const fn new(algorithm: &'static Algorithm) -> Self {
        Crc(algorithm, PhantomData)
    }

    pub fn checksum(&self, bytes: &[u8]) -> u32 {
        (self.0.0)(0, bytes)
    }

    pub fn digest(&self) -> Digest {
        Digest { algorithm: self.0, so_far: 0 }
    }
}

pub struct Digest {
    algorithm: &'static Algorithm,
    so_far: u32,
}

impl Digest {
    pub fn update(&mut self, bytes: &[u8]) {
        self.so_far = (self.algorithm.0)(self.so_far, bytes);
    }

    pub fn finalize(self) -> u32 {
        self.so_far
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_gives_its_standard_check_value_whole_or_in_pieces() {
        for (algorithm, check) in [(&CRC_32_ISCSI, 0xe306_9283), (&CRC_32_ISO_HDLC, 0xcbf4_3926)] {
            let crc = Crc::<u32, Table<16>>::new(algorithm);
            let mut digest = crc.digest();
            b"123456789".chunks(4).for_each(|piece| digest.update(piece));
            assert_eq!([crc.checksum(b"123456789"), digest.finalize()], [check; 2]);
        }
    }
}
