//! Appending through Hadoop's own client, which a DataNode runs for WebHDFS. Unlike `hdfs-native`,
//! it finds out which DataNode of a pipeline has failed, and keeps that one out of later blocks.

use std::convert::Infallible;

use bytes::Bytes;
use futures::future::join_all;
use http_body::Frame;
use http_body_util::StreamBody;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;

use super::blocks::DataNode;
use super::file::HdfsFile;
use super::recovery::PATIENCE;
use crate::{Kind, Result};

pub struct Relay {
    body: mpsc::Sender<std::result::Result<Frame<Bytes>, Infallible>>,
    answer: JoinHandle<Result<()>>,
}

async fn patiently<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Kind::TimedOut.because(format_args!("no DataNode answered in {PATIENCE:?}"));
    timeout(PATIENCE, call).await.map_err(late)?
}

impl Relay {
    /// Fails if no DataNode's HTTP port can be reached. `suspects` are tried before they are used.
    pub async fn open(file: &HdfsFile, suspects: &[DataNode]) -> Result<Self> {
        let (session, web) = (&file.session, file.session.web());
        let silent =
            join_all(suspects.iter().map(async |node| {
                (!web.0.answers(&web.0.url_of(node)).await).then_some(&*node.name)
            }));
        let silent: Vec<_> = silent.await.into_iter().flatten().collect();
        let url = web.append_url(&session.user, &file.own_address().await?.0, &silent).await?;
        if !web.0.answers(&url).await {
            return Err(Kind::Store.because("no DataNode answers on its HTTP port"));
        }
        let (body, frames) = mpsc::channel(1);
        let frames = reqwest::Body::wrap(StreamBody::new(ReceiverStream::new(frames)));
        let connections = session.connections.clone();
        let answer = tokio::spawn(async move { connections.web.0.upload(&url, frames).await });
        Ok(Relay { body, answer })
    }

    pub async fn write(&mut self, data: Bytes) -> Result<()> {
        patiently(async {
            if self.body.send(Ok(Frame::data(data))).await.is_ok() {
                return Ok(());
            }
            (&mut self.answer).await??;
            Err(Kind::Store.because("the DataNode ended the write early"))
        })
        .await
    }

    pub async fn close(self) -> Result<()> {
        drop(self.body);
        patiently(async { self.answer.await? }).await
    }
}
