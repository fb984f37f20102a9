// Marks the words by which two answers differ.
const MOST_CELLS = 16e6;
// Scripts that are written without spaces are compared character by character.
const WORD = /\s*(?:[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]\p{M}*|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}\p{M}])+|\S)/gu;

// The indexes, on each side, of a longest run of words that both have in the same order.
function sharedWords(old, now) {
  const kept = [new Set(), new Set()];
  const keep = (i, j) => kept[0].add(i) && kept[1].add(j);
  let [start, oldEnd, nowEnd] = [0, old.length, now.length];
  for (; start < oldEnd && start < nowEnd && old[start] === now[start]; start++) keep(start, start);
  while (start < oldEnd && start < nowEnd && old[oldEnd - 1] === now[nowEnd - 1]) keep(--oldEnd, --nowEnd);
  const [height, width] = [oldEnd - start, nowEnd - start];
  if (height * width > MOST_CELLS) return kept;

  const longest = Array.from({ length: height + 1 }, () => new Uint16Array(width + 1));
  const same = (i, j) => old[start + i] === now[start + j];
  for (let i = height - 1; i >= 0; i--) {
    for (let j = width - 1; j >= 0; j--) {
      longest[i][j] = same(i, j) ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  for (let i = 0, j = 0; i < height && j < width; ) {
    if (same(i, j)) keep(start + i++, start + j++);
    else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return kept;
}

// Each text as a fragment, with `del` around the words that went and `ins` around those that came.
function markDifference(before, after) {
  const sides = [before, after].map((text) => text.trimEnd().match(WORD) ?? []);
  const kept = sharedWords(...sides.map((words) => words.map((word) => word.trim())));
  return sides.map((words, side) => {
    const fragment = new DocumentFragment();
    let mark = null;
    words.forEach((word, index) => {
      if (kept[side].has(index)) {
        mark = null;
        fragment.append(word);
      } else if (mark) {
        mark.append(word);
      } else {
        mark = element(side ? "ins" : "del", "", word.trimStart());
        fragment.append(word.slice(0, word.length - word.trimStart().length), mark);
      }
    });
    fragment.normalize();
    return fragment;
  });
}
