// JupyterLab takes plain keys as commands ("d d" deletes the cell) unless a text box has the focus, and Python cannot
// tell it otherwise. Every view brings this, and it runs once a page.
if (!window.labkitIsListening) {
  window.labkitIsListening = true;
  window.addEventListener("keydown", (event) => {
    const isControl = event.target.matches?.(".lk-live :is(select, button, a, summary, [type=checkbox])");
    const isCommand = event.ctrlKey || event.metaKey || event.key === "Escape" || (event.shiftKey && event.key === "Enter");
    if (isControl && !isCommand) event.stopPropagation();
  }, true);
}
