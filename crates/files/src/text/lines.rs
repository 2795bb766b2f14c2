//! From offsets to lines and columns, quickly however long the lines are.

const STRIDE: usize = 1024;

/// The line and the column at every [`STRIDE`] bytes.
pub(super) struct LineIndex(Vec<(usize, usize)>);

impl LineIndex {
    pub(super) fn new(text: &[u8]) -> Self {
        let mut position = (1, 1);
        let mut marks = vec![position];
        for stride in text.chunks_exact(STRIDE) {
            position = advance(position, stride);
            marks.push(position);
        }
        Self(marks)
    }

    pub(super) fn position(&self, text: &[u8], offset: usize) -> (usize, usize) {
        let offset = offset.min(text.len());
        advance(self.0[offset / STRIDE], &text[offset - offset % STRIDE..offset])
    }
}

fn advance((line, column): (usize, usize), bytes: &[u8]) -> (usize, usize) {
    let characters = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
    match memchr::memrchr(b'\n', bytes) {
        Some(last) => {
            (line + memchr::memchr_iter(b'\n', bytes).count(), characters(&bytes[last..]))
        }
        None => (line, column + characters(bytes)),
    }
}
