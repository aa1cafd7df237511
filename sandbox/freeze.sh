# The last step of set-up. At run time a tmpfs hides /workspace, so whatever the install steps
# generated there is saved in an archive, which is later unpacked over each tree.
set -eu
tools=/opt/proofpatch
cd /workspace

# Installed packages are too big to copy for every tree. They stay in the image, and the workspace
# gets links to them. A link is copied as it is, so a monorepo's own packages stay the patched ones.
link_packages() (
  mkdir -p "$2"
  for entry in "$1"/* "$1"/.[!.]*; do
    name=${entry##*/}
    if [ -L "$entry" ] || [ -f "$entry" ] || [ "$name" = .bin ]; then
      cp -a "$entry" "$2/"
    elif [ -d "$entry" ]; then
      case $name in
        @*) link_packages "$entry" "$2/$name" ;;
        .cache | .vite*) ;;
        *) ln -s "$entry" "$2/$name" ;;
      esac
    fi
  done
)

git -c core.quotePath=false ls-files --others --directory | while IFS= read -r path; do
  case $path in
    node_modules/ | */node_modules/)
      kept=$tools/modules/${path%/}
      mkdir -p "${kept%/*}"
      mv "${path%/}" "$kept"
      link_packages "$kept" "${path%/}"
      ;;
  esac
done

git ls-files -z --others --directory | tar -c --exclude=__pycache__ --null -T - -f $tools/carried.tar
# /workspace is emptied and not removed, since an image may declare it as a volume.
rm -rf /workspace/* /workspace/.[!.]* /workspace/..?*
rm -rf /tmp/* /tmp/.[!.]* $tools/home/.cache $tools/home/.npm $tools/home/.config
mkdir -p /home/sandbox
chmod -R a+rX $tools

grep -q '^sandbox:' /etc/passwd 2>/dev/null || {
  echo 'sandbox:x:10001:10001:Sandbox:/home/sandbox:/bin/sh' >>/etc/passwd
  echo 'sandbox:x:10001:' >>/etc/group
}
