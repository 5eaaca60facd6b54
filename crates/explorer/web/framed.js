// Follows a page that comes whole, so that in its frame it shares the keyboard with the explorer
// and keeps its scroll position. frame.js is the other end.

addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  if (data.key) document.dispatchEvent(new KeyboardEvent("keydown", { key: data.key }));
  else scrollTo(0, data.scroll);
});
addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
  const isTyping = target instanceof Element && target.matches("input[type=search], select");
  if (!isTyping && !ctrlKey && !metaKey && !altKey && /^[1-9t]$/.test(key)) parent.postMessage({ key }, "*");
});
addEventListener("scroll", () => parent.postMessage({ scroll: scrollY }, "*"));
