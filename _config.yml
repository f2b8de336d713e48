title: What speech representations reveal, and how to hide it
author: the fsvae contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", _build, nb, tests]
execute:
  execute_notebooks: "off" # papermill executes; see `fsvae book`
  stderr_output: remove
bibtex_bibfiles: [book/references.bib]
parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]
sphinx:
  config:
    # Jupyter Book's own list, less Thebe, whose script fails on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_copy_source: false
    html_context: { default_mode: light }
    html_theme_options:
      navbar_persistent: []
      home_page_in_toc: true
      use_download_button: false
      use_fullscreen_button: false
    # A copy of MathJax, without the menu that fetches more of it, so that equations show offline.
    mathjax_path: mathjax/tex-svg-full.js
    mathjax3_config: { options: { enableMenu: false } }
    myst_heading_anchors: 3
    smartquotes: false # they would turn --corpus into a dash
    default_role: literal
    add_module_names: false
    autodoc_member_order: bysource
    autodoc_typehints: none
    autodoc_preserve_defaults: true
    bibtex_reference_style: author_year
    bibtex_default_style: plain
