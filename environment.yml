name: labkit
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - jupyterlab>=4.4
  - ipywidgets>=8.1
  - pandas>=2.2
  - httpx>=0.28
  - nbval
  - papermill>=2.7
  - pip
  - pip:
      - polars>=2.2,<3
      - .
