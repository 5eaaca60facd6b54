// Text that is cut short has a tooltip. What is cut depends on the window, so it is found on hover.

/** @param {MouseEvent} event */
function titleCutText({ target }) {
  for (let element = target; element instanceof HTMLElement; element = element.parentElement) {
    if (element.title && !element.dataset.cut) return;
    if (getComputedStyle(element).textOverflow !== "ellipsis") continue;
    if (element.scrollWidth > element.clientWidth) {
      element.title = element.textContent.trim();
      element.dataset.cut = "true";
    } else {
      element.removeAttribute("title");
    }
  }
}

export function addTooltips() {
  addEventListener("mouseover", titleCutText);
}
