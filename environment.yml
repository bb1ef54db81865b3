name: labkit
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - jupyterlab>=4.4
  - ipykernel>=7,<7.5
  - ipython>=8.18,<10
  - ipywidgets>=8.1,<8.2
  - jupyter_client>=8.6,<9
  - nbclient>=0.10,<0.12
  - pandas>=2.2
  - httpx>=0.28
  - nbval
  - papermill>=2.7,<2.8
  - pip
  - pip:
      - polars>=2.2,<3
      - .
