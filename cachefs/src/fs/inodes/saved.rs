//! The inodes as one daemon hands them to the next, since the kernel goes on using their numbers.

use std::ffi::OsString;

use memloop_proto::ContentKey;
use serde::{Deserialize, Serialize};

use super::{Inode, Inodes, Readers};
use crate::fs::ino::Ino;
use crate::fs::kernel_len::KernelLen;
use crate::fs::saved::{Parts, Ref};
use crate::store::Attr;

#[derive(Serialize, Deserialize)]
struct SavedLink(Ino, #[serde(with = "crate::saving::name")] OsString);

#[derive(Serialize, Deserialize)]
struct SavedInode {
    ino: Ino,
    link: Option<SavedLink>,
    is_retired: bool,
    lookups: u64,
    attr: Attr,
    stored: u64,
    readers: Option<(Ref, usize)>,
    writer: Ref,
    lineage: Ref,
    kernel_len: KernelLen,
}

#[derive(Serialize, Deserialize)]
pub struct SavedInodes {
    inodes: Vec<SavedInode>,
    last: u64,
    kept_pages: Vec<(Ino, ContentKey, u64)>,
}

impl Inodes {
    pub fn save(&self, parts: &mut Parts) -> SavedInodes {
        let inodes = self.inodes.iter().map(|(&ino, inode)| SavedInode {
            ino,
            link: inode.link.clone().map(|(parent, name)| SavedLink(parent, name.into())),
            is_retired: inode.is_retired,
            lookups: inode.lookups,
            attr: inode.attr,
            stored: inode.stored,
            readers: inode.readers.as_ref().map(|its| (parts.views.add(&its.view), its.count)),
            writer: Ref::to(&inode.writer),
            lineage: Ref::to(&inode.lineage),
            kernel_len: inode.kernel_len.clone(),
        });
        SavedInodes { inodes: inodes.collect(), last: self.last, kept_pages: self.kept_pages.all() }
    }

    pub fn restore(&mut self, saved: SavedInodes, parts: &Parts) {
        self.last = saved.last;
        self.inodes.reserve(saved.inodes.len());
        for saved in saved.inodes {
            let readers = |(view, count)| Some(Readers { view: parts.views.get(view)?, count });
            let readers = saved.readers.and_then(readers);
            let inode = Inode {
                is_retired: saved.is_retired
                    || readers.as_ref().is_some_and(|its| its.view.is_stale()),
                lookups: saved.lookups,
                stored: saved.stored,
                readers,
                writer: parts.writers.weak(saved.writer),
                lineage: parts.lineages.weak(saved.lineage),
                kernel_len: saved.kernel_len,
                ..Inode::new(saved.attr)
            };
            self.inodes.insert(saved.ino, inode);
            self.set_link(
                saved.ino,
                saved.link.map(|SavedLink(parent, name)| (parent, name.into())),
            );
        }
        saved
            .kept_pages
            .into_iter()
            .for_each(|(ino, key, bytes)| self.kept_pages.keep(ino, key, bytes));
    }
}
