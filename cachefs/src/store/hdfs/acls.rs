//! Modes and ACLs. HDFS follows POSIX: under a default ACL, that ACL takes the umask's place.

use hdfs_native::acl::{AclEntry, AclEntryScope, AclEntryType, FsAction};

const ACTIONS: [FsAction; 8] = [
    FsAction::None,
    FsAction::Execute,
    FsAction::Write,
    FsAction::WriteExecute,
    FsAction::Read,
    FsAction::ReadExecute,
    FsAction::ReadWrite,
    FsAction::PermAll,
];

/// The permission bits that a directory's default ACL leaves to a new entry, if it has one.
pub fn inherited_bits(entries: &[AclEntry]) -> Option<u16> {
    let bits = |kind: AclEntryType| {
        let is_it = |entry: &&AclEntry| {
            entry.scope == AclEntryScope::Default && entry.r#type == kind && entry.name.is_none()
        };
        entries.iter().find(is_it).map(|entry| entry.permissions.clone() as u16)
    };
    let group = bits(AclEntryType::Mask).or(bits(AclEntryType::Group))?;
    Some(bits(AclEntryType::User)? << 6 | group << 3 | bits(AclEntryType::Other)?)
}

/// A file's whole ACL. HDFS lists only the entries that the mode does not hold.
pub fn whole(mode: u16, listed: &[AclEntry]) -> Vec<AclEntry> {
    let middle = if listed.is_empty() { AclEntryType::Group } else { AclEntryType::Mask };
    let in_mode = [(AclEntryType::User, 6), (middle, 3), (AclEntryType::Other, 0)];
    let entry = |(kind, shift): (AclEntryType, u16)| AclEntry {
        r#type: kind,
        scope: AclEntryScope::Access,
        permissions: ACTIONS[usize::from(mode >> shift & 7)].clone(),
        name: None,
    };
    in_mode.map(entry).into_iter().chain(listed.iter().cloned()).collect()
}
