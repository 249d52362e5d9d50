import shutil
import subprocess

from tests.needs import require


def document(folder, body, packages="textcomp"):
    path = folder / "paper.ltx"
    start = f"\\documentclass[twocolumn]{{article}}\\usepackage{{{packages}}}\\begin{{document}}\n"
    path.write_bytes(f"{start}{body}\n\\end{{document}}\n".encode(errors="replace"))
    return path


def compiled(path, *engine):
    """The log of a run without errors."""
    engine = engine or ("pdflatex",)
    found = shutil.which(engine[0]) and subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).stdout
    require(found, "it needs TeX: apt install texlive-latex-recommended")
    command = [*engine, "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True)
    log = path.with_suffix(".log").read_text("utf-8", errors="replace")
    assert done.returncode == 0 and path.with_suffix(".pdf").exists(), log[-2000:]
    return log
