slurmc: 1
extends: configs/parent.yaml
steps:
  - name: upload
    launcher: none
    command: python upload.py --key ${API_KEY}
