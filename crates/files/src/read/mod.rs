//! Reading all sources, on all cores.

mod batch;
mod document;

use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) use self::batch::Batch;
use self::document::Reader;
use crate::syntax::split;
use crate::text::{File, Span};
use crate::{Diagnostic, ERROR_LIMIT, INPUT_LIMIT, Loaded, Options, Severity, Source, parallel};

/// Reads every object of these sources, and finds every error that shows in how it is written.
///
/// Values are not validated: [`Object::validate`](berth_placement_api::Object::validate) does that,
/// and [`Loaded::locate`] gives its errors their place.
pub fn read(sources: Vec<Source>, options: &Options) -> Loaded {
    if let Some(refusal) = refuse_size(&sources) {
        return Loaded::new(Vec::new(), Batch { diagnostics: vec![refusal], ..Batch::default() });
    }
    let files: Vec<File> = sources.into_iter().map(File::new).collect();
    let documents: Vec<(u32, Span)> = (0..)
        .zip(&files)
        .filter(|(_, file)| !file.has_nul)
        .flat_map(|(index, file)| {
            split::documents(&file.text).into_iter().map(move |it| (index, it))
        })
        .collect();
    let shared = Shared { namespace: options.default_namespace(), expansion: AtomicUsize::new(0) };
    let reported = AtomicUsize::new(0);
    let read_file_part = |documents: &[(u32, Span)]| {
        let index = documents[0].0;
        let mut reader = Reader::new(&shared, &files[index as usize], index);
        for &(_, span) in documents {
            reader.document(span);
        }
        reported.fetch_add(reader.batch.diagnostics.len(), Ordering::Relaxed);
        (index, reader.batch)
    };
    let parts = parallel::map(
        &parallel::jobs(&documents, |(_, span)| span.len()),
        || reported.load(Ordering::Relaxed) > ERROR_LIMIT,
        |job| job.chunk_by(|a, b| a.0 == b.0).map(read_file_part).collect::<Vec<_>>(),
    );

    let mut parts = parts.into_iter().flatten().peekable();
    let mut all = Batch::default();
    for (index, file) in (0..).zip(&files) {
        let mut batch = Batch::default();
        while let Some((_, part)) = parts.next_if(|&(of, _)| of == index) {
            batch.append(part);
        }
        all.append(conclude(file, batch));
        if all.is_full() {
            all = stopped(all);
            break;
        }
    }
    Loaded::new(files, all)
}

/// What all threads of one read have in common.
struct Shared<'a> {
    namespace: &'a str,
    /// What aliases have used of their limit.
    expansion: AtomicUsize,
}

fn refuse_size(sources: &[Source]) -> Option<Diagnostic> {
    let mut total = 0;
    let last = sources.iter().find(|source| {
        total += source.bytes.len();
        total > INPUT_LIMIT
    })?;
    let message = format!("the input is larger than the limit of {} MiB in all", INPUT_LIMIT >> 20);
    Some(Diagnostic::new(Severity::Error, message).in_file(&last.name))
}

/// Adds what can be said only of a whole file.
fn conclude(file: &File, mut batch: Batch) -> Batch {
    if file.has_nul {
        let message = "it has NUL bytes, so it is no text in UTF-8, or in UTF-16 with a byte-order mark; save the file as UTF-8";
        batch.diagnostics.push(Diagnostic::new(Severity::Error, message).in_file(&file.name));
        return batch;
    }
    let strays = std::mem::take(&mut batch.strays);
    let warning = |message| Diagnostic::new(Severity::Warning, message).in_file(&file.name);
    if batch.objects == 0 && batch.diagnostics.is_empty() && (file.in_folder || strays.is_empty()) {
        batch.diagnostics.push(warning("skipped: it holds no Kubernetes object"));
        return batch;
    }
    // In an object's fields they are an error, so this is for those in comments and annotations.
    let has_errors = batch.diagnostics.iter().any(|it| it.severity == Severity::Error);
    if let Some(offset) = file.damage.filter(|_| !has_errors) {
        let mut damage =
            warning("bytes that are no text were read as U+FFFD; save the file as UTF-8");
        let (line, column) = file.position(offset);
        (damage.line, damage.column) = (Some(line), Some(column));
        batch.diagnostics.push(damage);
    }
    batch.diagnostics.extend(strays);
    batch.diagnostics.sort_by_key(|diagnostic| (diagnostic.line, diagnostic.column));
    batch
}

/// Keeps no object, since any check across a part of the input would mislead.
fn stopped(all: Batch) -> Batch {
    let mut diagnostics = all.diagnostics;
    diagnostics.truncate(ERROR_LIMIT);
    let message = format!("reading stopped at the limit of {ERROR_LIMIT} errors and warnings");
    diagnostics.push(Diagnostic::new(Severity::Error, message));
    Batch { diagnostics, ..Batch::default() }
}
