<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.shardlens.Shardlens</id>
  <name>Shardlens</name>
  <summary>Inspect and export DeepSpeed and FSDP checkpoints</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>GPL-3.0-or-later</project_license>
  <description>
    <p>
      Shardlens opens the files that DeepSpeed or FSDP scatters a model over. It shows the parameter groups, draws and
      checks the weights, and exports them as safetensors or pytorch_model.bin, without Python and a piece at a time.
    </p>
  </description>
  <launchable type="desktop-id">shardlens.desktop</launchable>
  <provides>
    <binary>shardlens</binary>
    <binary>shardlens-cli</binary>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
