//! Keeps a stream of rows running ahead of the writers that take from it, and lets several do so.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio::sync::{Mutex, mpsc};

use super::rows::Rows;
use crate::Result;
use crate::runtime::cpu::Task;

struct Ends {
    receiver: mpsc::Receiver<Result<Rows>>,
    task: Option<Task<()>>,
}

#[derive(Clone)]
pub struct Queue(Arc<Mutex<Ends>>);

impl Queue {
    pub fn new(mut rows: BoxStream<'static, Result<Rows>>, depth: usize) -> Self {
        let (sender, receiver) = mpsc::channel(depth);
        let task = Task::spawn(async move {
            while let Some(item) = rows.next().await {
                let has_failed = item.is_err();
                if sender.send(item).await.is_err() || has_failed {
                    break;
                }
            }
            Ok(())
        });
        Self(Arc::new(Mutex::new(Ends { receiver, task: Some(task) })))
    }

    pub fn into_stream(self) -> BoxStream<'static, Result<Rows>> {
        let next = |queue: Self| async move {
            let mut ends = queue.0.lock().await;
            let item = match ends.receiver.recv().await {
                Some(item) => item,
                // The end of the queue is the end of the input only if its task did not die.
                None => Err(ends.task.take()?.join().await.err()?),
            };
            drop(ends);
            Some((item, queue))
        };
        stream::unfold(self, next).fuse().boxed()
    }
}
