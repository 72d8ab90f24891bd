//! From PATH arguments to the files that they stand for, and where those are cached.

use std::collections::HashSet;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use memloop_cachefs::store::{
    FileKind, HadoopConf, HdfsStore, HdfsUri, Layout, Listed, Location, MountTable, Store,
    StoreOptions,
};
use memloop_cachefs::{Caller, DATA_DIR, mounts};
use memloop_proto::{
    Describe, FileInfo, Holder, LocateRequest, PlaceRequest, Placement, Portion, Split, Work,
    answer, call,
};
use memloop_text::shell_word;

use crate::args::PathArgs;
use crate::nodes::{Coordinator, Node};
use crate::{Usage, glob, output};

const CONCURRENT_LOOKUPS: usize = 8;
const SPLITS_PER_REQUEST: usize = 100_000;

pub struct File {
    /// As the user would write it.
    pub label: String,
    pub info: FileInfo,
    /// Whether the user has named this very file, and not a directory above it.
    pub is_named: bool,
    /// The mount that it was named through; `None` stands for the whole cluster.
    pub mount: Option<Node>,
    /// For each split, its HDFS replicas.
    replicas: Vec<Vec<String>>,
    /// For each split, its cached copies.
    pub holders: Vec<Vec<Holder>>,
}

impl File {
    pub fn layout(&self) -> Layout {
        self.info.layout()
    }

    pub fn key(&self) -> String {
        self.info.file.as_ref().map(|file| file.key.clone()).unwrap_or_default()
    }

    /// Its label and its key.
    pub fn identity(&self) -> (String, String) {
        (self.label.clone(), self.key())
    }

    fn splits(&self) -> impl Iterator<Item = Split> {
        self.layout().splits().map(|index| Split { key: self.key(), index })
    }

    /// The bytes of the splits that have a holder of which `counts` is true.
    pub fn bytes_held(&self, counts: impl Fn(&Holder) -> bool) -> u64 {
        let held = self.holders.iter().zip(0..).filter(|(holders, _)| holders.iter().any(&counts));
        held.map(|(_, index)| self.layout().split_len(index)).sum()
    }
}

/// Whether the error says that a file has been deleted or replaced since it was listed.
pub fn is_gone(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(memloop_cachefs::Error::is_gone)
}

/// Something below a directory may go at any time, but what the user has named must be there.
fn unless_gone<T>(outcome: Result<T>, is_named: bool) -> Result<Option<T>> {
    match outcome {
        Err(error) if !is_named && is_gone(&error) => Ok(None),
        other => other.map(Some),
    }
}

/// The files, having said which are left out.
pub async fn find(args: &PathArgs, coordinator: &Coordinator) -> Result<Vec<File>> {
    let say = |path: &Path| {
        output::say(format_args!("{} is left out: its name is not UTF-8", path.display()));
    };
    find_with(args, coordinator, say).await
}

pub async fn find_with(
    args: &PathArgs,
    coordinator: &Coordinator,
    left_out: impl Fn(&Path),
) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for path in &args.paths {
        let found = match Location::parse(path).map_err(|error| Usage(error.to_string()))? {
            Location::Hdfs(uri) => in_hdfs(uri, args.hdfs.options()).await,
            Location::View(uri) => {
                let trees =
                    stream::iter(behind_table(&uri)?).then(|uri| in_hdfs(uri, args.hdfs.options()));
                trees.try_concat().await
            }
            Location::Directory(path) => on_this_machine(&path, &left_out).await,
        };
        files.extend(found.with_context(|| path.display().to_string())?);
    }
    let named = files.iter().filter(|file| file.is_named).map(|file| file.label.clone());
    let (named, mut seen) = (HashSet::<_>::from_iter(named), HashSet::new());
    files.retain(|file| seen.insert(file.label.clone()));
    files.iter_mut().for_each(|file| file.is_named = named.contains(&file.label));

    let in_cluster = files.iter().filter(|file| file.mount.is_none());
    let mut holders = Vec::new();
    for splits in in_cluster.flat_map(File::splits).collect::<Vec<_>>().chunks(SPLITS_PER_REQUEST) {
        let request = LocateRequest { splits: splits.to_vec() };
        holders.extend(coordinator.ask(async |client| client.locate(request).await).await?.splits);
    }
    let mut holders = holders.into_iter().map(|split| split.holders);
    for file in files.iter_mut().filter(|file| file.mount.is_none()) {
        file.holders = holders.by_ref().take(file.layout().splits().len()).collect();
    }
    Ok(files)
}

/// Where the scheduler would run each split of `files`.
pub async fn place<'a>(
    files: impl IntoIterator<Item = &'a File>,
    coordinator: &Coordinator,
) -> Result<Vec<(&'a File, u32, Placement)>> {
    let splits = files.into_iter().flat_map(|file| file.splits().map(move |split| (file, split)));
    let mut placed = Vec::new();
    for splits in splits.collect::<Vec<_>>().chunks(SPLITS_PER_REQUEST) {
        let work = splits.iter().map(|(file, split)| {
            let bytes = file.layout().split_len(split.index);
            let replica_hosts =
                file.replicas.get(split.index as usize).cloned().unwrap_or_default();
            Work { portions: vec![Portion { split: Some(split.clone()), bytes }], replica_hosts }
        });
        let request = PlaceRequest { work: work.collect(), ..PlaceRequest::default() };
        let answer = coordinator.ask(async |client| client.place(request).await).await?;
        placed.extend(splits.iter().zip(answer.placements).map(|((f, s), p)| (*f, s.index, p)));
    }
    Ok(placed)
}

/// The trees of HDFS that a path of a mount table stands for.
pub fn behind_table(uri: &HdfsUri) -> Result<Vec<HdfsUri>> {
    let table = MountTable::read(&uri.authority, &HadoopConf::from_environment()?)?;
    let below =
        table.links.iter().filter(|link| link.from.starts_with(&uri.path) && link.from != uri.path);
    let mut trees = Vec::from_iter(below.filter_map(|link| link.to.clone()));
    trees.extend(table.resolve(&uri.path));
    ensure!(!trees.is_empty(), "no link of the mount table {} leads from it to HDFS", table.name);
    Ok(trees)
}

async fn in_hdfs(uri: HdfsUri, options: StoreOptions) -> Result<Vec<File>> {
    let whole = HdfsUri { path: "/".into(), ..uri };
    let store = HdfsStore::connect(&whole, &options).await?;
    let me = Caller::this_process();
    let kind_of = async |path: &Path| {
        unless_gone(async { Ok(store.stat(me, path).await?.kind) }.await, false)
    };
    let children = async |path: &Path| -> Result<Vec<Listed>> {
        Ok(store.list(me, path).await?.try_collect().await?)
    };
    let exists = async |path: &Path| Ok(kind_of(path).await?.is_some());
    let names_in = async |path: &Path| match kind_of(path).await? {
        Some(FileKind::Directory) => {
            Ok(children(path).await?.into_iter().map(|its| its.name).collect())
        }
        _ => Ok(Vec::new()),
    };
    let mut pending = Vec::new();
    for root in glob::expand(&uri.path, exists, names_in).await? {
        pending.push((store.stat(me, &root).await?.kind, root));
    }
    let mut paths = Vec::new();
    while let Some((kind, path)) = pending.pop() {
        if kind == FileKind::Directory {
            let children = unless_gone(children(&path).await, path == uri.path)?;
            pending
                .extend(children.into_iter().flatten().map(|its| (its.kind, path.join(its.name))));
        } else {
            paths.push(path);
        }
    }
    describe_all(&uri.path, paths, async |path| {
        let source = store.open(me, path).await?;
        Ok(File {
            label: format!("{}{}", store.uri().trim_end_matches('/'), path.display()),
            info: source.version().info(
                HdfsUri { authority: store.authority().into(), path: path.into() },
                &store.own_name(),
            ),
            is_named: path == uri.path,
            mount: None,
            replicas: source.replica_hosts().await?,
            holders: Vec::new(),
        })
    })
    .await
}

fn mount_around(path: &Path) -> Result<Option<mounts::Mount>> {
    let around = mounts::list()?.into_iter().filter(|mount| path.starts_with(&mount.path));
    Ok(around.max_by_key(|mount| mount.path.as_os_str().len()))
}

/// Hadoop's own commands take a path without a scheme for one of HDFS, so people write that here too.
async fn on_this_machine(given: &Path, left_out: &impl Fn(&Path)) -> Result<Vec<File>> {
    let pattern = std::path::absolute(given)?;
    let real = pattern.ancestors().find_map(|path| path.canonicalize().ok()).unwrap_or_default();
    let is_local = mount_around(&real)?.is_some();
    let hint = || {
        let uri = format!("hdfs://{}", Path::new("/").join(given).display());
        format!("it is not in a MemLoop mount; for a file of HDFS, write {}", shell_word(&uri))
    };
    let names_in = async |path: &Path| match path.is_dir() {
        true => path.read_dir()?.map(|entry| Ok(entry?.file_name())).collect(),
        false => Ok(Vec::new()),
    };
    let paths = glob::expand(&pattern, async |path| Ok(path.exists()), names_in).await;
    let paths = paths.and_then(|all| all.iter().map(|path| Ok(path.canonicalize()?)).collect());
    let (paths, mut files): (Vec<_>, _) =
        (if is_local { paths? } else { paths.ok().with_context(hint)? }, Vec::new());
    for path in paths {
        let mount = mount_around(&path)?.with_context(hint)?;
        files.extend(in_mount(path, mount, left_out).await?);
    }
    Ok(files)
}

async fn in_mount(
    path: PathBuf,
    mount: mounts::Mount,
    left_out: &impl Fn(&Path),
) -> Result<Vec<File>> {
    let data = mount.path.join(DATA_DIR);
    if path != mount.path && !path.starts_with(&data) {
        bail!("only files under {} are cached", data.display());
    }
    let root = if path == mount.path { data.clone() } else { path };
    let mut pending = vec![(root.symlink_metadata()?.file_type(), root.clone())];
    let mut paths = Vec::new();
    while let Some((kind, path)) = pending.pop() {
        if path != root && path.strip_prefix(&data).is_ok_and(|inside| inside.to_str().is_none()) {
            left_out(&path);
        } else if kind.is_dir() {
            let child = |entry: DirEntry| Ok((entry.file_type()?, entry.path()));
            let children = path.read_dir().and_then(|all| all.map(|its| child(its?)).collect());
            let children: Result<Vec<_>> =
                children.map_err(|e| memloop_cachefs::Error::from(e).into());
            pending.extend(unless_gone(children, path == root)?.unwrap_or_default());
        } else if kind.is_file() {
            paths.push(path);
        }
    }
    let node = Node::Local(mount.path);
    let name = node.status().await?.name;
    describe_all(&root, paths, async |path| {
        let inside = path.strip_prefix(&data).ok().context("it is not under data/")?;
        let describe =
            Describe { path: inside.to_str().context("its name is not UTF-8")?.into(), file: None };
        let answer::Kind::File(info) = node.call(call::Kind::Describe(describe)).await? else {
            bail!("{node} did not describe it");
        };
        let mut holders = vec![Vec::new(); info.length.div_ceil(info.block_size) as usize];
        for state in &info.cached {
            let index = state.split.as_ref().map_or(0, |split| split.index as usize);
            holders[index].push(Holder { node: name.clone(), residence: state.residence });
        }
        let (label, mount) = (path.display().to_string(), Some(node.clone()));
        Ok(File { label, info, is_named: path == root, mount, replicas: Vec::new(), holders })
    })
    .await
}

async fn describe_all(
    root: &Path,
    mut paths: Vec<PathBuf>,
    describe: impl AsyncFn(&Path) -> Result<File>,
) -> Result<Vec<File>> {
    paths.sort();
    let one = async |path: &PathBuf| match unless_gone(describe(path).await, path == root) {
        Err(error) if path != root => Err(error.context(path.display().to_string())),
        other => other,
    };
    let all = stream::iter(&paths).map(one).buffered(CONCURRENT_LOOKUPS);
    Ok(all.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
}
